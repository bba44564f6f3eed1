"""The `cc` and `c++` of a build: passes a command on to the toolchain, fitted to the target."""

from __future__ import annotations

import os
import re
import shlex
import sys

_CXX_SUFFIXES = (".cc", ".cpp", ".cxx", ".c++", ".C", ".mm")
_FORTRAN_SUFFIXES = (
    ".f",
    ".for",
    ".f77",
    ".f90",
    ".f95",
    ".f03",
    ".f08",
    ".F",
    ".F90",
    ".F95",
    ".F03",
    ".F08",
)
_SOURCE_SUFFIXES = (*_CXX_SUFFIXES, *_FORTRAN_SUFFIXES, ".c", ".m", ".S", ".s")
_MAKES_LIBRARY = {"-shared", "-bundle", "-dynamiclib"}
_FOR_THIS_CPU = ("-march=native", "-mcpu=native", "-mtune=native", "-xHost")
# The toolchain has its own C++ library and its own oldest macOS.
_SETTLED = ("-lstdc++", "-lc++", "-stdlib=libc++")
_FOLDER_FLAGS = ("-isystem", "-idirafter", "-I", "-L")
_SYSTEM_FOLDERS = (
    *("/usr/include/", "/usr/lib/", "/usr/lib64/", "/usr/local/include/", "/usr/local/lib/"),
    *("/usr/local/lib64/", "/usr/local/opt/", "/lib/", "/lib64/", "/opt/homebrew/", "/opt/local/"),
)
_SEARCH_PATH_FLAGS = ("-Wl,-rpath,", "-Wl,-rpath=", "-Wl,-R,", "-Wl,-R", "-Wl,--enable-new-dtags,-rpath,")
# Where autoconf, CMake and Meson put the programs with which they try out a compiler.
_PROBES = ("conftest.", "/CMakeScratch/", "/CMakeTmp/", "CompilerId.", "CompilerABI.", "/meson-private/")
_QUERIES = ("--version", "-dumpversion", "-dumpfullversion", "-dumpmachine")
# What asks for AVX or later: by its name, or by a CPU that has it.
_FOR_AVX = re.compile(
    r"-m(avx.*|amx.*|fma4?|f16c|bmi2?|xop|vaes|vpclmulqdq)|-march=(x86-64-v[34]|core-avx.*|corei7-avx|(zn|bd)ver\d"
    r"|\w+(bridge|well|lake|rapids)(-\w+)?|kn[lm])"
)
# The errors of GCC 14 that were warnings before.
_LENIENT = re.compile(r"-Wno-error=(implicit-|incompatible-|int-conversion|return-mismatch).*")
# In characters, and well below what any system allows.
_LONGEST_COMMAND = 100_000

# The options of Apple's linker that zig lacks and a wheel can do without, with their numbers of arguments.
# Lists of exports only hide names, and a library may leave any symbol undefined without -U.
_NEEDLESS_LINKER_OPTIONS = {
    **dict.fromkeys(("-flat_namespace", "-twolevel_namespace", "-single_module", "-bind_at_load"), 0),
    **dict.fromkeys(("-fixup_chains", "-no_fixup_chains", "-ld_classic", "-ld64", "-ld_new"), 0),
    **dict.fromkeys(("-no_warn_duplicate_libraries", "-fatal_warnings", "-no_compact_unwind"), 0),
    **dict.fromkeys(("-no_deduplicate", "-no_implicit_dylibs", "-no_uuid", "-reproducible"), 0),
    **dict.fromkeys(("-export_dynamic", "-application_extension", "-adhoc_codesign", "-pie", "-dylib"), 0),
    **dict.fromkeys(("-exported_symbol", "-unexported_symbol", "-unexported_symbols_list", "-U"), 1),
    **dict.fromkeys(("-object_path_lto", "-cache_path_lto", "-oso_prefix", "-map", "-bundle_loader"), 1),
    **dict.fromkeys(("-macosx_version_min", "-macos_version_min"), 1),
    "-platform_version": 3,
}
# Those that Clang itself takes, without -Wl. zig ignores some of them without a word.
_BARE_LINKER_OPTIONS = {"-all_load": 0, "-force_load": 1, "-undefined": 1, "-bundle_loader": 1}
# Clang's names for CPUs and their extensions, where zig's differ by more than an underscore.
_ZIGS_NAMES = {
    "core-avx2": "haswell",
    "core-avx-i": "ivybridge",
    "corei7-avx": "sandybridge",
    "simd": "neon",
    "fp": "fp_armv8",
    "fp16": "fullfp16",
    "rdma": "rdm",
    "rng": "rand",
    "memtag": "mte",
    "profile": "spe",
    "fcma": "complxnum",
    "jscvt": "jsconv",
}


def expand_response_files(words: list[str]) -> list[str]:
    """Replace each @FILE by the words in that file. A word such as @rpath/x names none, and stays."""
    expanded = []
    for word in words:
        if word.startswith("@") and os.path.isfile(word[1:]):
            with open(word[1:], errors="surrogateescape") as file:
                expanded += expand_response_files(shlex.split(file.read()))
        else:
            expanded.append(word)
    return expanded


def fit_to_target(words: list[str], libraries: str) -> tuple[list[str], list[str]]:
    """Return the words to keep, and those that were dropped because they tie the result to this machine."""
    is_library = not _MAKES_LIBRARY.isdisjoint(words)
    joined = "\0".join(words).replace("-Wl,-rpath\0-Wl,", "-Wl,-rpath,")
    kept, dropped, rest = [], [], iter(joined.split("\0") if words else ())
    for word in rest:
        if word in _FOLDER_FLAGS:
            word += next(rest, "")
        folder = _value_of(word, _FOLDER_FLAGS)
        own = _in_libraries(folder, libraries)
        if own:
            kept.append(word.replace(folder, own))
        elif word.partition("+")[0] in _FOR_THIS_CPU or (folder and _is_system_folder(folder)):
            dropped.append(word)
        elif word == "-arch":
            next(rest, "")
        elif is_library and libraries and _value_of(word, _SEARCH_PATH_FLAGS).startswith(libraries):
            continue  # It would leave the length of the cache's path in the wheel.
        elif word not in _SETTLED and not word.startswith("-mmacosx-version-min="):
            kept.append(word)
    return kept, dropped


def translate_for_zig(words: list[str]) -> list[str]:
    """Turn a command for Apple's Clang and linker into one that `zig cc` takes.

    An option that is not known here is passed on, so that a probe for it can still fail.
    """
    translated: list[str] = []
    # A linker's option and its argument may come in two words, so a run of them is read as one.
    for_linker: list[str] = []
    rest = iter(words)
    for word in rest:
        if word.startswith("-Wl,"):
            for_linker += word.split(",")[1:]
        elif word == "-Xlinker":
            for_linker.append(next(rest, ""))
        elif word in _BARE_LINKER_OPTIONS:
            for_linker += [word, *(next(rest, "") for _ in range(_BARE_LINKER_OPTIONS[word]))]
        else:
            translated += _zig_linker_words(for_linker) + _zig_compiler_words(word)
            for_linker = []
    translated += _zig_linker_words(for_linker)
    if "-Wl,-all_load" in translated:  # It holds for every archive, wherever it stands.
        others = [word for word in translated if word != "-Wl,-all_load"]
        return ["-Wl,--whole-archive", *others, "-Wl,--no-whole-archive"]
    return translated


def _zig_compiler_words(word: str) -> list[str]:
    option, _, value = word.partition("=")
    if option in ("-flto", "-mtune"):  # Neither changes what the code does, or where it runs.
        return []
    if option == "--target":  # The toolchain has its own, in zig's spelling.
        return []
    if option in ("-march", "-mcpu"):
        return [f"-mcpu={_zig_cpu(value)}"]
    # zig makes no bundle, and Python loads a dylib as well.
    return ["-shared" if word == "-bundle" else word]


def _zig_cpu(clang_name: str) -> str:
    cpu, *extensions = clang_name.split("+")
    arm_version = re.fullmatch(r"armv(\d)(?:\.(\d))?-?a", cpu)
    if arm_version:  # zig takes these for extensions, here of the oldest Apple Silicon.
        cpu = "apple-m1"
        extensions.insert(0, f"v{'_'.join(filter(None, arm_version.groups()))}a")
    names = [cpu, *(name for name in extensions if not name.startswith("no"))]
    return "+".join(_ZIGS_NAMES.get(name, name).replace("-", "_") for name in names)


def _zig_linker_words(options: list[str]) -> list[str]:
    kept, rest = [], iter(expand_response_files(options))
    for option in rest:
        if option in _NEEDLESS_LINKER_OPTIONS:
            for _ in range(_NEEDLESS_LINKER_OPTIONS[option]):
                next(rest, "")
        elif option == "-undefined":
            kept += [option, "error" if next(rest, "") == "error" else "dynamic_lookup"]
        elif option in ("-current_version", "-compatibility_version"):
            kept += [option, ".".join([*next(rest, "").split("."), "0", "0"][:3])]
        else:
            kept.append("-install_name" if option == "-dylib_install_name" else option)
    return [
        word for option in kept for word in (["-Xlinker", option] if "," in option else [f"-Wl,{option}"])
    ]


def _relative_if_fortran(word: str) -> str:
    """gfortran puts a source's path into its run-time messages as it is given, whatever the prefix map."""
    if not (os.path.isabs(word) and word.endswith(_FORTRAN_SUFFIXES)):
        return word
    return os.path.relpath(os.path.join(os.path.realpath(os.path.dirname(word)), os.path.basename(word)))


def _value_of(word: str, flags: tuple[str, ...]) -> str:
    return next((word[len(flag) :] for flag in flags if word.startswith(flag)), "")


def _is_system_folder(folder: str) -> bool:
    return f"{os.path.normpath(folder)}/".startswith(_SYSTEM_FOLDERS)


def _in_libraries(folder: str, libraries: str) -> str:
    """Return the libraries' folder for one such as /usr/include/libxml2, if they have it."""
    below = re.fullmatch(r"/usr(?:/local)?/include/+(\w.*)", folder)
    own = f"{libraries}/include/{below.group(1)}" if below and libraries else ""
    return own if own and os.path.isdir(own) else ""


def through_links(words: list[str], links: dict[str, str]) -> list[str]:
    """Name the cache's folders of headers by their links in the workspace, for ccache to make relative.

    An object then has the same key on a machine whose cache lies elsewhere.
    """

    def renamed(word: str) -> str:
        folder = _value_of(word, _FOLDER_FLAGS)
        for real, link in links.items():
            if f"{folder}/".startswith(f"{real}/"):
                return word.replace(real, link, 1)
        return word

    return [*map(renamed, words)]


def _cpu_events(words: list[str], sources: list[str], output: str) -> list[str]:
    """Return the notes from which felloe tells whether all of a module needs AVX."""
    level = "avx" if any(map(_FOR_AVX.fullmatch, words)) else "baseline"
    paths, output = [*map(os.path.abspath, sources)], os.path.abspath(output)
    if "-c" in words:
        return ["\t".join([f"made {level}", output, *paths]) + "\n"]
    if _MAKES_LIBRARY.isdisjoint(words):
        return []
    objects = [os.path.abspath(word) for word in words if word.endswith((".o", ".a")) and word[0] != "-"]
    made = [f"made {level}\t{path}\t{path}\n" for path in paths]
    return [*made, "\t".join([f"linked {output}", *paths, *objects]) + "\n"]


def _compiles_strictly(command: list[str]) -> bool:
    """Try a compile without a second attempt's lenient flags, since ccache may have it from the first."""
    strict = [word for word in command if not _LENIENT.fullmatch(word)]
    if strict == command or "-" in command:  # Standard input can be read only once.
        return False
    child = os.fork()
    if not child:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        os.execv(strict[0], strict)
    return os.waitpid(child, 0)[1] == 0


def _is_probe(source: str) -> bool:
    path = os.path.abspath(source)
    return os.path.dirname(path) == os.environ.get("TMPDIR") or any(mark in path for mark in _PROBES)


def _as_response_file(words: list[str], path: str) -> str:
    with open(path, "w", errors="surrogateescape") as file:
        file.writelines('"' + re.sub(r'(["\\])', r"\\\1", word) + '"\n' for word in words)
    return f"@{path}"


def _link_probe(command: list[str], output: str, hidden_functions: list[str]) -> int | str:
    """Link a probe, and fail it for a function that the SDK has and the target's oldest system lacks.

    The project would go on to import that weakly, and crash there when it calls it.
    """
    code = os.spawnv(os.P_WAIT, command[0], command)
    if code or not os.path.isfile(output):
        return code
    with open(output, "rb") as file:
        content = file.read()
    for name in hidden_functions:
        if f"\0_{name}\0".encode() in content:
            os.remove(output)
            return f"error: undefined symbol: _{name}, which is newer than the oldest system to build for"
    return 0


def main(
    *,
    is_cxx: bool,
    is_zig: bool,
    compiler: str,
    ccache: list[str],
    header_links: dict[str, str],
    flags: dict[str, list[str]],
    hidden_functions: list[str],
    libraries: str,
    journal: str,
    baseline_sources: list[str],
) -> None:
    words, dropped = fit_to_target(expand_response_files(sys.argv[1:]), libraries)
    if is_zig:
        words = translate_for_zig(words)
    if words in ([], ["-v"]) or any(word in _QUERIES or word.startswith("-print-") for word in words):
        os.execv(compiler, [compiler, *words])

    words = [*map(_relative_if_fortran, words)]
    sources = [word for word in words if word.endswith(_SOURCE_SUFFIXES) and not word.startswith("-")]
    if any(os.path.abspath(source) in baseline_sources for source in sources):
        words = [word for word in words if not _FOR_AVX.fullmatch(word)]
    names_language = any(word.startswith("-x") for word in words)
    if is_cxx and "-c" in words and not names_language and any(name.endswith(".c") for name in sources):
        words = ["-x", "c++", *words]
    is_cxx = is_cxx or any(source.endswith(_CXX_SUFFIXES) for source in sources)
    arguments = [*flags["first"], *(flags["c++"] if is_cxx else ()), *words, *flags["last"]]
    only_reads = not {"-E", "-M", "-MM", "-fsyntax-only"}.isdisjoint(words)
    links = not only_reads and {"-c", "-S", "-r"}.isdisjoint(words)
    if links:
        if names_language:  # The toolchain's libraries would be read as sources.
            arguments += ["-x", "none"]
        # After the objects. Build systems put LDFLAGS before them, where a library is lost.
        arguments += flags["link"] + flags["program" if _MAKES_LIBRARY.isdisjoint(words) else "library"]
    if ccache and "-c" in words:
        arguments = through_links(arguments, header_links)
    if sum(map(len, arguments)) > _LONGEST_COMMAND:
        arguments = [_as_response_file(arguments, f"{journal}.{os.getpid()}.arguments")]

    command = [compiler, *arguments]
    output = words[words.index("-o") + 1] if "-o" in words[:-1] else "a.out"
    if links and hidden_functions and any(map(_is_probe, [*sources, output])):
        sys.exit(_link_probe(command, output, hidden_functions))
    is_ahead = "FELLOE_AHEAD" in os.environ  # Only for ccache to have it when its turn comes.
    if is_ahead and (not ccache or "CCACHE_DISABLE" in os.environ):
        return
    if not only_reads and not any(map(_is_probe, sources)):
        events = [f"dropped {flag}\n" for flag in dropped] + [f"compiled {source}\n" for source in sources]
        events += _cpu_events(words, sources, output)
        if is_ahead:
            events = [f"foreseen {source}\n" for source in sources]
        with open(journal, "a", errors="replace") as file:
            file.write("".join(events))
        if "-c" in words:
            command = ccache + command
            if ccache and _compiles_strictly(command):
                return
    os.execv(command[0], command)
