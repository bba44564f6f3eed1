"""Loaded into a build's Python, so that setuptools compiles an extension's files side by side.

`compile` still returns only when every object is made, and raises the error of the first file that fails.
Extensions are still built in a row, since one may need another, or share a file with it. Spare jobs meanwhile
compile the later ones into ccache, where their own turn finds them if nothing has changed by then.
"""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from importlib.machinery import ModuleSpec
    from io import FileIO
    from types import ModuleType
    from typing import Any

_PACKAGES = ("distutils.", "setuptools._distutils.")
# By module: its class that is patched.
_CLASSES = {"ccompiler": "CCompiler", "compilers.C.base": "Compiler", "command.build_ext": "build_ext"}
_MODULES = {package + module: name for package in _PACKAGES for module, name in _CLASSES.items()}
# A Fortran file, for one, may need what the file before it has made.
_INDEPENDENT = (".c", ".cc", ".cpp", ".cxx", ".c++", ".C", ".m", ".mm", ".S", ".s")


def run_side_by_side(run: Callable[..., object], calls: Sequence[Sequence[Any]], tokens: int) -> None:
    """Start the calls in order: one on the build's own job, and a further one for each token that comes."""
    import select
    import threading

    errors: dict[int, BaseException] = {}
    held: list[bytes] = []
    woken, wake = os.pipe()

    def work(number: int) -> None:
        try:
            run(*calls[number])
        except BaseException as error:
            errors[number] = error
        os.write(wake, b".")

    threads: list[threading.Thread] = []
    running = 0
    try:
        while True:
            has_more = len(threads) < len(calls) and not errors
            if has_more and running <= len(held):
                threads.append(threading.Thread(target=work, args=[len(threads)]))
                threads[-1].start()
                running += 1
                continue
            if not running:
                break
            while len(held) >= running:
                os.write(tokens, held.pop())
            if woken in select.select([woken, tokens] if has_more else [woken], [], [])[0]:
                running -= len(os.read(woken, len(calls)))
                continue
            try:
                held.append(os.read(tokens, 1))
            except BlockingIOError:
                continue  # Another was quicker.
    finally:
        for thread in threads:
            thread.join()
        os.write(tokens, b"".join(held))
        os.close(woken)
        os.close(wake)
    if errors:
        raise errors[min(errors)]


class Lookahead:
    """Runs commands by their source files, the last first, each on a token. Nobody sees what they say."""

    def __init__(self, commands: dict[str, list[str]], tokens: int) -> None:
        import threading

        self._waiting, self._tokens = commands, tokens
        self._running: dict[str, threading.Thread] = {}
        self._lock = threading.Lock()
        self._starter = threading.Thread(target=self._start_each)
        self._starter.start()

    def claim(self, source: str) -> None:
        """Leave a file to the caller. If its compile has begun, that ends first."""
        with self._lock:
            self._waiting.pop(source, None)
        if source in self._running:
            self._running[source].join()

    def stop(self) -> None:
        with self._lock:
            self._waiting.clear()
        for thread in (self._starter, *self._running.values()):
            thread.join()

    def _start_each(self) -> None:
        import select
        import threading

        while self._waiting:
            select.select([self._tokens], [], [], 0.05)
            with self._lock:
                try:
                    token = os.read(self._tokens, 1) if self._waiting else b""
                except BlockingIOError:
                    continue
                if token:
                    source, command = self._waiting.popitem()
                    self._running[source] = threading.Thread(target=self._run, args=[command, token])
                    self._running[source].start()

    def _run(self, command: list[str], token: bytes) -> None:
        from shlex import quote

        try:
            os.popen(f"FELLOE_AHEAD=1 {' '.join(map(quote, command))} </dev/null >/dev/null 2>&1").close()
        finally:
            os.write(self._tokens, token)


def _is_unchanged(compiler: Any) -> bool:
    """A project's own way to compile a file may not be safe in threads, or may use the object at once."""
    methods = (getattr(compiler, name) for name in ("_compile", "spawn", "call") if hasattr(compiler, name))
    return all(
        getattr(method, "__globals__", {}).get("__name__", "").startswith(_PACKAGES) for method in methods
    )


def _foreseen_commands(build: Any, drivers: str, scratch: str) -> dict[str, list[str]]:
    """Return what `build_ext` is likely to run for each file of its extensions after the first."""
    import copy

    said: list[Sequence[Any]] = []
    commands: dict[str, list[str]] = {}
    recorder = copy.copy(build.compiler)
    recorder.spawn = recorder.call = lambda command, **_: said.append(command)
    recorder.mkpath = lambda *_: None
    for extension in build.extensions[1:]:
        for source in sorted(map(str, extension.sources)):
            if not source.endswith(_INDEPENDENT) or source in commands:
                continue
            recorder.compile.__wrapped__(
                recorder,
                [source],
                output_dir=build.build_temp,
                macros=[*extension.define_macros, *((name,) for name in extension.undef_macros)],
                include_dirs=extension.include_dirs,
                debug=build.debug,
                extra_postargs=extension.extra_compile_args or [],
            )
            words = [*map(str, said.pop())]
            words[words.index("-o") + 1] = f"{scratch}/{len(commands)}.o"
            if os.path.dirname(words[0]) == drivers:
                commands[source] = words
    return commands


class _Patches:
    """Patches distutils' classes as they are imported, so that no Python pays for importing them."""

    def __init__(self, fifo: str, drivers: str) -> None:
        self._fifo, self._drivers = fifo, drivers
        self._lookahead: Lookahead | None = None

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        if name not in _MODULES:
            return None
        from importlib.machinery import PathFinder, SourceFileLoader

        patch = self._patch_command if _MODULES[name] == "build_ext" else self._patch_compiler

        class Loader(SourceFileLoader):
            """Runs the module, and patches the class if it is defined there."""

            def exec_module(self, module: ModuleType) -> None:
                super().exec_module(module)
                found = getattr(module, _MODULES[name], None)
                if found and found.__module__ == name:
                    patch(found)

        spec = PathFinder.find_spec(name, path)
        if spec and isinstance(spec.loader, SourceFileLoader):
            spec.loader = Loader(name, spec.loader.path)
        return spec

    def _open_tokens(self) -> FileIO:
        return open(os.open(self._fifo, os.O_RDWR | os.O_NONBLOCK), "rb", buffering=0)

    def _patch_compiler(self, compiler_class: Any) -> None:
        import copy
        import functools

        in_a_row = compiler_class.compile

        @functools.wraps(in_a_row)
        def compile(compiler: Any, *words: Any, **named: Any) -> Any:
            if not (_is_unchanged(compiler) and os.path.exists(self._fifo)):
                return in_a_row(compiler, *words, **named)
            calls: list[tuple[Any, ...]] = []
            recorder = copy.copy(compiler)
            recorder._compile = lambda *call: calls.append(call)
            objects = in_a_row(recorder, *words, **named)

            def compile_file(made: str, source: str, *more: Any) -> None:
                if self._lookahead:
                    self._lookahead.claim(str(source))
                compiler._compile(made, source, *more)

            made = {os.path.abspath(call[0]) for call in calls if str(call[1]).endswith(_INDEPENDENT)}
            if len(made) == len(calls) > 1:
                with self._open_tokens() as tokens:
                    run_side_by_side(compile_file, calls, tokens.fileno())
            else:
                for call in calls:
                    compile_file(*call)
            return objects

        compiler_class.compile = compile

    def _patch_command(self, command_class: Any) -> None:
        import contextlib
        import functools
        import tempfile

        without_lookahead = command_class.build_extensions

        @functools.wraps(without_lookahead)
        def build_extensions(build: Any) -> None:
            with contextlib.ExitStack() as stack:
                # It is only a guess, so whatever is odd about a project must not stop its build.
                with contextlib.suppress(Exception):
                    if len(build.extensions) > 1 and not build.parallel and _is_unchanged(build.compiler):
                        tokens = stack.enter_context(self._open_tokens())
                        scratch = stack.enter_context(tempfile.TemporaryDirectory())
                        commands = _foreseen_commands(build, self._drivers, scratch)
                        self._lookahead = Lookahead(commands, tokens.fileno())
                        stack.callback(self._lookahead.stop)
                without_lookahead(build)

        command_class.build_extensions = build_extensions


def main(*, fifo: str, drivers: str) -> None:
    sys.meta_path.insert(0, _Patches(fifo, drivers))
