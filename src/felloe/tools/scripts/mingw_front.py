"""Goes before a build's `cc` and `c++` for Windows, and turns a command for MSVC into one for mingw's GCC.

A setup.py that sees Windows passes MSVC's flags, and its tools, which run on Linux, pass those for ELF.
"""

from __future__ import annotations

import os
import re
import sys

# By the flag without its / or -. None of these means anything else to GCC, or it means the same.
_COMPILER_FLAGS = {
    r"O[2x]\w*": "-O2",
    r"O1s": "-Os",
    r"Od": "-O0",
    r"std:c\+\+latest": "-std=gnu++23",
    r"std:clatest": "-std=gnu2x",
    r"std:c(\+\+\d\d|\d\d)": r"-std=gnu\1",
    r"openmp(:\w+)?": "-fopenmp",
    r"arch:AVX": "-mavx",
    r"arch:AVX2": "-mavx2 -mfma -mf16c -mbmi -mbmi2 -mlzcnt",
    r"arch:AVX512": "-mavx512f -mavx512cd -mavx512bw -mavx512dq -mavx512vl -mfma -mbmi -mbmi2 -mlzcnt",
    r"arch:SSE4\.2": "-msse4.2",
    r"fp:strict": "-frounding-math",
    r"GR-": "-fno-rtti",
    r"Zp(\d+)": r"-fpack-struct=\1",
    r"bigobj": "-Wa,-mbig-obj",
    # Warnings, debug information, the choice of C runtime, tuning, and what GCC does anyway.
    r"W[0-4]|WX-?|w[1-4deo]\d+|Z[7iI]|Zc:.+|Zm\d+|M[DT]d|MP\d+|EH[acrs-]+|G[AFLRSwy]-?|Gm-?|RTC\w+": "",
    r"O[bity]\d?-?|fp:(precise|fast|contract|except-?)|arch:(IA32|SSE2?)|favor:\w+|guard:[\w-]+": "",
    r"nologo|utf-8|(source|execution)-charset:utf-8|permissive-?|sdl-?|F[CS]|Q(par|spectre)|d2\w+-?": "",
    r"(diagnostics|experimental|external|constexpr|volatile):.+": "",
}
# With a dash these are GCC's own, and mean something else there.
_ONLY_AFTER_SLASH = {r"O1|Os": "-Os", r"J": "-funsigned-char", r"w": "-w", r"Wall|M[DTP]|Og": ""}
_WITH_VALUE = {"/D": "-D", "/U": "-U", "/I": "-I", "/FI": "-include"}
_LANGUAGES = {"/TP": "c++", "/TC": "c"}
# Those of link.exe, which ignores their case.
_LINKER_FLAGS = {
    r"LIBPATH:(.+)": r"-L\1",
    r"DEFAULTLIB:(.+?)(\.lib)?": r"-l\1",
    r"DEF:(.+)": r"\1",
    r"(DEBUG|MANIFEST\w*|LTCG|OPT|INCREMENTAL|NODEFAULTLIB|IGNORE|MACHINE|DYNAMICBASE|NXCOMPAT)(:.*)?": "",
    r"LINK|NOLOGO|DLL|RELEASE|LARGEADDRESSAWARE|EXPORT:PyInit_\w+": "",
}
_FOR_ELF = re.compile(r"-rdynamic|-Wl,(--enable-new-dtags|-rpath[,=]|-R).*")
# The linker's plugin cannot read the big object files that the toolchain writes, and would link nothing.
_LINK_TIME_OPTIMIZATION = re.compile(r"-flto([=-].*)?|-f(no-)?fat-lto-objects|-fuse-linker-plugin")
# The next word is theirs, whatever it looks like.
_TAKE_A_WORD = ("-o", "-MF", "-MT", "-MQ", "-I", "-L", "-isystem", "-include", "-Xlinker")


def translate(words: list[str], system_libraries: str) -> list[str]:
    """Return the command in GCC's words. A flag that is not known here is passed on, and GCC refuses it."""
    translated: list[str] = []
    rest = iter(words)
    for word in rest:
        if word in _TAKE_A_WORD:
            translated += [word, next(rest, "")]
        elif word in _WITH_VALUE:
            translated.append(_WITH_VALUE[word] + next(rest, ""))
        elif word in _LANGUAGES:
            translated[:0] = ["-x", _LANGUAGES[word]]
        elif os.path.exists(word):
            translated.append(word)
        elif not (_FOR_ELF.fullmatch(word) or _LINK_TIME_OPTIMIZATION.fullmatch(word)):
            translated += _in_gccs_words(word)
    return [_in_case_of_file(word, system_libraries) for word in translated]


def _in_gccs_words(word: str) -> list[str]:
    if re.fullmatch(r"\w[\w.+-]*\.lib", word, re.IGNORECASE):
        return [f"-l{word[:-4]}"]
    if not word.startswith(("/", "-")):
        return [word]
    has_slash = word.startswith("/")
    for pattern, flags in {**_COMPILER_FLAGS, **(_ONLY_AFTER_SLASH if has_slash else {})}.items():
        match = re.fullmatch(pattern, word[1:])
        if match:
            return match.expand(flags).split()
    for pattern, flag in _LINKER_FLAGS.items() if has_slash or ":" in word else ():
        match = re.fullmatch(pattern, word[1:], re.IGNORECASE)
        if match:
            return [match.expand(flag)] if flag else []
    for msvcs, gccs in _WITH_VALUE.items():
        if word.startswith(msvcs):
            return [gccs + word[len(msvcs) :]]
    return [word]


def _in_case_of_file(word: str, system_libraries: str) -> str:
    """Windows ignores the case of a name such as Advapi32, and this machine does not."""
    if word.startswith("-l") and os.path.exists(f"{system_libraries}/lib{word[2:].lower()}.a"):
        return word.lower()
    return word


def last_libraries(words: list[str], python_libraries: list[str]) -> list[str]:
    """Return what ends the link of a DLL: its libraries again, as MSVC takes any order, and Python's.

    Of Python's, the first is the version's own and any other the stable ABI's. A module with no version in
    its name may be for that ABI, so it takes from the version's library only what the other lacks.
    """
    if "-shared" not in words:
        return []
    output = words[words.index("-o") + 1] if "-o" in words[:-1] else ""
    is_for_one_version = re.search(r"\.cp3\d+t?-\w+\.pyd$", output)
    pythons = python_libraries[:1] if is_for_one_version else python_libraries[::-1]
    own = [word for word in words if word.startswith("-l") and word != "-l"]
    return [*(["-x", "none"] if "-x" in words else []), *own, *pythons]


def main(*, driver: str, system_libraries: str, python_libraries: list[str]) -> None:
    words = translate(sys.argv[1:], system_libraries)
    sys.argv[1:] = [*words, *last_libraries(words, python_libraries)]
    with open(driver) as file:
        exec(compile(file.read(), driver, "exec"), {"__name__": "__main__"})
