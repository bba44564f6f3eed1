"""Usage: smoke_test.py BAZEL RELEASE STUBS. Builds and runs a C++ program, with nothing to download."""

import subprocess
import sys
from pathlib import Path

bazel, release, stubs = sys.argv[1:]

reported = subprocess.check_output([bazel, "--version"], text=True).strip()
assert reported == f"bazel {release}", f"Expected Bazel {release}, and it reports: {reported}"

startup = ["--batch", "--ignore_all_rc_files", f"--output_user_root={Path('root').absolute()}"]
flags = [f"--override_repository={name}={stubs}/{name}" for name in ("rules_cc", "rules_java")]
if tuple(map(int, release.split("."))) >= (4, 2):
    flags.append("--experimental_repository_disable_download")
printed = subprocess.check_output([bazel, *startup, "run", *flags, "//:hello"], cwd="hello", text=True)
assert printed == "1 + ... + 100 = 5050\n", f"The program printed: {printed!r}"
print(f"{reported} built and ran a C++ program.")
