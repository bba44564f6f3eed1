"""The `rustc` of a build: passes a command on, with the target's linker and without this machine's paths.

Cargo does not see what is added here, so it takes a crate that was compiled in another cell for fresh.
"""

from __future__ import annotations

import hashlib
import os
import sys

_FOR_THIS_CPU = "target-cpu=native"
_LINKED = {"bin", "cdylib", "dylib", "staticlib"}


def joined(words: list[str]) -> list[str]:
    """Make one word of each `-C option`."""
    rest = iter(words)
    return [f"-C{next(rest, '')}" if word == "-C" else word for word in rest]


def values_of(option: str, words: list[str]) -> list[str]:
    """Return what an option is given, as `--option value` or as `--option=value`."""
    apart = [words[place + 1] for place, word in enumerate(words[:-1]) if word == option]
    return apart + [word[len(option) + 1 :] for word in words if word.startswith(f"{option}=")]


def with_stable_metadata(words: list[str], folder_in_tree: str) -> list[str]:
    """Replace the hash that goes into each symbol. Cargo's has the path of a crate outside its workspace."""
    parts = [folder_in_tree, os.environ.get("CARGO_PKG_VERSION", "")]
    for option in ("--crate-name", "--crate-type", "--cfg", "--target", "-Copt-level"):
        parts += values_of(option, words)
    stable = hashlib.sha256(repr(parts).encode()).hexdigest()[:16]
    return [f"-Cmetadata={stable}" if word.startswith("-Cmetadata=") else word for word in words]


def note_crates(words: list[str], folder: str) -> set[str]:
    """Return the folders of the crates whose code is in this one, and keep that list beside its output."""
    folders = {folder}
    for extern in values_of("--extern", words):
        place, name = os.path.split(extern.partition("=")[2])
        stem, suffix = os.path.splitext(name)
        listing = os.path.join(place, f"{stem[len('lib') :]}.crates")
        if suffix in (".rlib", ".rmeta") and os.path.exists(listing):  # A macro's code runs only here.
            with open(listing) as file:
                folders.update(file.read().splitlines())
    stem = "".join(values_of("--crate-name", words) + values_of("-Cextra-filename", words))
    for place in filter(os.path.isdir, values_of("--out-dir", words)):
        with open(os.path.join(place, f"{stem}.crates"), "w") as file:
            file.writelines(f"{line}\n" for line in sorted(folders))
    return folders


def main(
    *,
    rustc: str,
    linker: str,
    host_linker: str,
    is_cross: bool,
    nominal_folders: dict[str, str],
    tree: str,
    journal: str,
    old_pyo3: str,
) -> None:
    words = joined(sys.argv[1:])
    name = "".join(values_of("--crate-name", words))
    if old_pyo3 and name in ("pyo3", "pyo3_ffi") and "Py_LIMITED_API" not in values_of("--cfg", words):
        sys.exit(f"error: {old_pyo3}")
    events = [f"dropped {word}" for word in words if word == f"-C{_FOR_THIS_CPU}"]
    words = [word for word in words if word != f"-C{_FOR_THIS_CPU}"]

    is_for_target = bool(values_of("--target", words)) or not is_cross
    chosen = linker if is_for_target else host_linker
    if chosen:
        words = [word for word in words if not word.startswith("-Clinker=")] + [f"-Clinker={chosen}"]
    words += [f"--remap-path-prefix={real}={nominal}" for real, nominal in nominal_folders.items()]

    folder = os.environ.get("CARGO_MANIFEST_DIR", "")
    # A build script that tries out the compiler has the same variables, and gives no such hash.
    if folder and values_of("-Cmetadata", words):
        if f"{folder}/".startswith(f"{tree}/"):
            words = with_stable_metadata(words, os.path.relpath(folder, tree))
        events.append(f"compiled {name}")
        crates = note_crates(words, folder)
        is_product = is_for_target and not name.startswith("build_script_")
        if is_product and not _LINKED.isdisjoint(",".join(values_of("--crate-type", words)).split(",")):
            events += [f"crate {crate}" for crate in sorted(crates)]
    if events:
        with open(journal, "a", errors="replace") as file:
            file.write("".join(f"{event}\n" for event in events))
    os.execv(rustc, [rustc, *words])
