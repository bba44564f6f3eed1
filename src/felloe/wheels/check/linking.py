"""Checks that each binary will find its libraries and its symbols."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from posixpath import basename

from felloe.findings import Finding
from felloe.wheels.check.python_code import PythonCode
from felloe.wheels.contents import Providers
from felloe.wheels.faults import fault, some_of, warning
from felloe.wheels.formats.binary import Binary
from felloe.wheels.formats.registry import SYSTEMS
from felloe.wheels.formats.symbols import mismatched_abi
from felloe.wheels.formats.system import PlatformTag
from felloe.wheels.formats.variants import used_on
from felloe.wheels.loader import Loader, build_paths, is_excluded, is_python_library

_SETTLE = "Name the wheel that supplies it with --against"


@dataclass
class _Scope:
    """All that is loaded together with a binary."""

    binaries: list[Binary]
    provided: list[Binary] = field(default_factory=list)
    system: set[str] = field(default_factory=set)
    is_complete: bool = True


def check_build_paths(binaries: Sequence[Binary]) -> Iterator[Finding]:
    folders = {binary.folder for binary in binaries}
    for binary in binaries:
        if paths := build_paths(binary, folders):
            message = f"It searches for libraries in the build tree: {some_of(map(repr, paths), 1)}."
            yield warning("build-path", binary.member, message, "felloe repair removes such paths.")


class Linking:
    """The binaries of one target, as its loader would link them."""

    def __init__(
        self,
        code: PythonCode,
        target: PlatformTag,
        binaries: Sequence[Binary],
        providers: Providers,
        has_dependencies: bool,
        exclude: Sequence[str] = (),
    ) -> None:
        self._target, self._providers, self._exclude = target, providers, exclude
        self._code, self._format = code, target.system.format
        used = used_on(target, binaries)
        self.loader = Loader(used, code.added_folders(used))
        self._unsettled = has_dependencies and not providers
        extensions = [binary for binary in self.loader.binaries if binary.is_extension]
        self._imported = {library for binary in extensions for library in self.loader.closure(binary)}

    def findings(self) -> Iterator[Finding]:
        for binary in self.loader.binaries:
            yield from self._check_libraries(binary)
            yield from self._check_symbols(binary)

    def _must_load(self, binary: Binary) -> bool:
        """Return whether the wheel needs the binary. A plugin that fails takes only its own feature along."""
        if self._providers:
            return True
        return not binary.is_sample and (binary in self._imported or not binary.is_plugin)

    def _is_systems(self, binary: Binary, needed: str) -> bool:
        return self._target.system.has_library(self._target, binary, needed)

    def _check_libraries(self, binary: Binary) -> Iterator[Finding]:
        for needed in binary.slice.needed:
            if needed in binary.slice.optional or self.loader.reaches(binary, needed):
                continue
            if self._is_systems(binary, needed) or self._providers.find(needed, self._target.platform):
                continue
            if is_excluded(needed, self._exclude):
                continue
            if library := self.loader.find(binary, needed):
                yield self._unreachable_library(binary, needed, library)
            else:
                yield self._missing_library(binary, needed)

    def _unreachable_library(self, binary: Binary, needed: str, library: Binary) -> Finding:
        fatal = self._nothing_preloads(binary, library)
        if self._format.has_search_paths:
            reason = f"none of its search paths leads to {library.member}"
            fix = "felloe repair adds the path."
        else:
            reason = f"{library.member} is not beside it, nor in a folder that the Python code is seen to add"
            fix = "felloe repair puts a copy beside it."
            if library.is_extension:
                fix = f"Import {library.module_name} first, or put the two in one folder."
            fatal = fatal and not self._code.adds_folders
        message = f"It needs {needed}, but {reason}."
        return fault("library-unreachable", binary.member, message, fix, fatal=fatal)

    def _nothing_preloads(self, binary: Binary, library: Binary) -> bool:
        if binary.slice.kind == "program":  # A process of its own, which only a variable can help.
            return self._must_load(binary) and not self._code.sets_search_path
        is_loaded = self.loader.is_loaded_by_any(library) or self._code.loads_libraries
        return binary in self._imported and not is_loaded

    def _missing_library(self, binary: Binary, needed: str) -> Finding:
        message = f"It needs {needed}, which is neither in the wheel nor allowed by {self._target.tag}."
        fix = (
            f"Bundle it: felloe repair. If it is left to the machine on purpose: --exclude {basename(needed)}"
        )
        fatal = self._must_load(binary) and not self._target.is_local
        is_python = is_python_library(binary, needed)
        if is_python and binary in self.loader.embedders():
            message = f"It embeds Python, and runs only where the loader finds {needed}."
            fix, fatal = "Tell its users so, or link Python statically.", False
        elif is_python:
            fix = "Do not link against Python: the interpreter that loads the module has its symbols."
        elif supplier := self._target.system.usual_supplier(needed):
            message, fatal = f"{message} It loads only where {supplier} is installed.", False
        elif self._providers:
            message += f" Nor is it in {self._providers}."
        elif self._unsettled and self._format.can_be_preloaded(needed):
            message += " A declared dependency may supply it."
            fix, fatal = f"{_SETTLE}, or bundle it: felloe repair", False
        if fatal and self._code.loads(needed) and not is_python:
            message, fatal = f"{message} The wheel's Python code may load it first.", False
        return fault("library-missing", binary.member, message, fix, fatal=fatal)

    def _find(self, binary: Binary, needed: str) -> Binary | None:
        found = self.loader.find(binary, needed) if binary in self.loader else None
        return found or self._providers.find(needed, self._target.platform)

    def _scope(self, roots: Sequence[Binary], *, reexports_only: bool = False) -> _Scope:
        scope, seen = _Scope(list(roots)), set(roots)
        for binary in scope.binaries:
            for needed in binary.slice.reexported if reexports_only else binary.slice.needed:
                is_own = binary in self.loader and self.loader.reaches(binary, needed)
                if not is_own and self._is_systems(binary, needed):
                    scope.system.add(needed)
                    continue
                library = self._find(binary, needed)
                if library is None:
                    scope.is_complete &= binary not in self.loader
                elif library not in seen:
                    seen.add(library)
                    scope.binaries.append(library)
        scope.provided = [binary for binary in scope.binaries if binary not in self.loader]
        return scope

    def _check_symbols(self, binary: Binary) -> Iterator[Finding]:
        scope = self._scope([binary])
        tied, free = self._missing_from_named_libraries(binary), self._missing_from_scope(binary, scope)
        others = [other for other in self.loader.binaries if not other.slice.exports.isdisjoint(free)]
        elsewhere = free - _without(free, others)
        if elsewhere and not self._format.shares_all_symbols:
            yield warning(
                "symbol-missing",
                binary.member,
                f"It takes {some_of(elsewhere)} from {others[0].member}, but is not linked against it.",
                "Link it against that library, or load that first with RTLD_GLOBAL.",
            )
        free -= elsewhere
        searched = scope.binaries
        # Unless all symbols are shared, a binary that links some of a provider's libraries sees no others.
        if free and (self._format.shares_all_symbols or not scope.provided):
            for library in self._providers.binaries(self._target.platform):
                searched = [*searched, library]
                free = free - library.slice.exports
                if not free:
                    break
        if tied or free:
            yield self._missing_symbols(binary, tied | free, searched, is_free=not tied)

    def _missing_from_named_libraries(self, binary: Binary) -> set[str]:
        """Return the imports that their named library lacks, where the loader looks nowhere else."""
        missing: set[str] = set()
        for needed in binary.slice.needed if self._format.imports_name_their_library else ():
            library = None if self._is_systems(binary, needed) else self._find(binary, needed)
            if library is None:
                continue
            scope = self._scope([library], reexports_only=True)
            if scope.is_complete and not scope.system and library.slice.exports:
                wanted = {
                    symbol for symbol in binary.slice.imports if binary.slice.bound_to.get(symbol) == needed
                }
                missing |= _without(wanted, scope.binaries)
        return missing

    def _missing_from_scope(self, binary: Binary, scope: _Scope) -> set[str]:
        if not scope.is_complete:  # The absent library, which is reported, may well have them.
            return set()
        bound_to, is_binding = binary.slice.bound_to, self._format.imports_name_their_library
        wanted = {
            symbol
            for symbol in binary.slice.imports
            if symbol not in bound_to or not (is_binding or bound_to[symbol] in scope.system)
        }
        if binary.slice.is_flat and not all(map(self._target.system.knows_symbols_of, scope.system)):
            # No import names its library, so any C name may be the system's.
            wanted = {symbol for symbol in wanted if symbol.startswith("_Z")}
        wanted = self._not_in(scope, wanted)
        if not wanted:
            return wanted
        # A library also sees whatever loads it, and all else that that loads.
        users = [root for root in self.loader.binaries if binary in self.loader.closure(root)]
        return self._not_in(self._scope(users), wanted)

    def _not_in(self, scope: _Scope, symbols: set[str]) -> set[str]:
        system, rest = self._target.system, _without(symbols, scope.binaries)
        return {symbol for symbol in rest if not system.has_symbol(self._target, symbol, scope.system)}

    def _missing_symbols(
        self, binary: Binary, missing: set[str], searched: Sequence[Binary], *, is_free: bool
    ) -> Finding:
        """Return the finding for missing symbols. `is_free` says that none of them is tied to one library."""
        # No dependency makes up for what the C library lacks.
        of_libc = [name for name in missing if any(system.is_portability_trap(name) for system in SYSTEMS)]
        may_be_supplied = self._unsettled and is_free and not of_libc
        count = f"{len(missing)} symbol{'s' if len(missing) > 1 else ''}"
        offered = [library.slice.exports for library in searched if library is not binary]
        fatal = self._must_load(binary) and not may_be_supplied
        flag = mismatched_abi(missing, offered)
        if flag is not None:
            provider = self._providers or "the library that it links"
            return fault(
                "cxx11-abi",
                binary.member,
                f"It has the wrong C++11 ABI: it was compiled with _GLIBCXX_USE_CXX11_ABI={flag}, and "
                f"{provider} with _GLIBCXX_USE_CXX11_ABI={1 - flag}. "
                f"So it lacks {count}: {some_of(missing)}.",
                f"Compile it with -D_GLIBCXX_USE_CXX11_ABI={1 - flag}, against the version it will run with.",
                fatal=self._must_load(binary),
            )
        if self._providers:
            message = (
                f"It needs {count} that nothing in it or in {self._providers} provides: {some_of(missing)}."
            )
            fix = f"Build it against {self._providers}, or use the version that it was built against."
        else:
            message = (
                f"It needs {count} that nothing in the wheel or the system provides: {some_of(missing)}."
            )
            fix = "Link the code that defines them."
            if may_be_supplied:
                fix += f" {_SETTLE}, if a dependency does."
            elif is_free and self._may_gain_symbols(binary):
                message, fatal = f"{message} A library that is loaded at run time may have them.", False
        if of_libc:
            fix = f"Only other systems' C libraries have {some_of(of_libc)}: make the project do without."
        return fault("symbol-missing", binary.member, message, fix, fatal=fatal)

    def _may_gain_symbols(self, binary: Binary) -> bool:
        """Return whether the wheel loads libraries for all to see, or may load this one as its plugin."""
        if self._code.shares_symbols:
            return True
        if binary in self._imported or binary.slice.kind == "program":
            return False
        return any("dlopen" in other.slice.imports for other in self.loader.binaries if other is not binary)


def _without(symbols: set[str], providers: Sequence[Binary]) -> set[str]:
    for provider in providers:
        symbols = symbols - provider.slice.exports
    return symbols
