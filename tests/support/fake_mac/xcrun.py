"""The fake xcrun. Usage: xcrun.py FOLDER --sdk macosx TOOL|--show-sdk-path|--show-sdk-version WORDS...

A program that Bazel builds in order to run it is compiled and linked for the Mac like any other, and kept in
FOLDER/host-programs. Since it cannot run here, a Linux program of the same sources then takes its place.
"""

import os
import re
import subprocess
import sys

folder, sdk_flag, sdk, tool, *words = sys.argv[1:]
assert (sdk_flag, sdk) == ("--sdk", "macosx")
developer = f"{folder}/CommandLineTools"
if tool.startswith("--show-sdk-"):
    print(f"{developer}/SDKs/MacOSX.sdk" if tool.endswith("path") else "26.0")
    sys.exit()
program = f"{developer}/usr/bin/{tool}"
if tool != "clang":
    os.execv(program, [program, *words])


def read(path):
    with open(path) as file:
        return file.read()


spelled = [line for word in words for line in (read(word[1:]).splitlines() if word[:1] == "@" else [word])]
output = spelled[spelled.index("-o") + 1] if "-o" in spelled else ""
links = bool(output) and {"-c", "-S", "-E"}.isdisjoint(spelled)
# Apple's clang knows its own linker.
linker = [f"--ld-path={developer}/usr/bin/ld", "-mlinker-version=956"] if links else []
# Clang then prefers any C++ headers that lie beside it to the SDK's, as Apple's does.
home = ["--no-default-config", "-ccc-install-dir", f"{developer}/usr/bin"]
code = subprocess.call([program, *home, *linker, *words])
if code:
    sys.exit(code)
if re.match(r"bazel-out/(host|[^/]*-exec-[^/]*)/", output):
    if links:
        os.renames(output, f"{folder}/host-programs/{os.path.basename(output)}")
        os.makedirs(os.path.dirname(output), exist_ok=True)
        twins = [f"{word}.linux" for word in spelled if word.endswith(".o")]
        sys.exit(subprocess.call(["c++", *twins, "-pthread", "-o", output]))
    of_the_mac = {"-target", "-isysroot"}
    pairs = zip(["", *spelled], spelled, strict=False)
    kept = [word for before, word in pairs if not of_the_mac & {before, word}]
    sys.exit(subprocess.call(["c++", *kept[: kept.index("-o")], "-MF", os.devnull, "-o", f"{output}.linux"]))
