"""A few lines of C++ put through a toolchain, so that a broken one shows in seconds."""

import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from felloe.errors import MissingError
from felloe.execution.executor import Executor
from felloe.execution.logs import CommandFailed
from felloe.toolchains.base import Toolchain, with_root

_SOURCES = Path(__file__).with_name("trial_sources")
# TensorFlow's rules export the entry points of Python 2 and 3 alike, and a module defines only one of them.
_EXPORTS = ("initmodule", "init_module", "PyInit_module")
_OLD_LINKER_FIX = "Take Apple's older linker: add --bazel-flag=--linkopt=-Wl,-ld_classic"


def try_toolchain(
    toolchain: Toolchain,
    root: Path,
    folder: Path,
    executor: Executor,
    env: Mapping[str, str],
    *,
    with_export_list: bool = False,
    link_flags: Sequence[str] = (),
) -> None:
    """Compile, archive and link a module in `folder` with the scripts at `root`, and load it if that can be.

    `link_flags` are the user's own. Raises MissingError with what the failing program said, and the cure.
    """
    commands, compiler = toolchain.commands(), str(root / "bin" / "gcc")
    shutil.copytree(_SOURCES, folder, dirs_exist_ok=True)

    def run(failure: str, *words: str | Path, fix: str = "") -> None:
        try:
            executor.run(words, env=env, cwd=folder, timeout=600)
        except (CommandFailed, OSError) as error:
            said = [line for line in getattr(error, "tail", ()) if line.strip()][-8:] or [str(error)]
            message = "\n".join([f"The compiler ({toolchain.describe()}) {failure}:", *said])
            raise MissingError(message, fix or toolchain.reinstall_fix()) from None

    for_c = [compiler, *with_root(commands.compile_flags, str(root))]
    for_cxx = [*for_c, *with_root(commands.cxx_flags, str(root))]
    linking = [*with_root(commands.link_flags, str(root)), *link_flags]
    module = [compiler, "-shared", "module.o", "words.a", *linking, *commands.library_link_flags]
    for name in ("words", "module"):
        run("cannot compile a few lines of C++", *for_cxx, "-fPIC", "-c", f"{name}.cc", "-o", f"{name}.o")
    run("cannot make a static library", root / "bin" / "ar", "rcsD", "words.a", "words.o")
    run("cannot link a small library", *module, "-o", "module.so")

    on_apple = toolchain.platform.binary_format == "macho"
    export_fix = _OLD_LINKER_FIX if with_export_list and toolchain.host.uses_xcode else ""
    if with_export_list:
        exports = "".join(f"_{name}\n" for name in _EXPORTS)
        script = f"{{ global: {'; '.join(_EXPORTS)}; local: *; }};\n"
        (folder / "exports.lds").write_text(exports if on_apple else script)
        flag = "-Wl,-w,-exported_symbols_list" if on_apple else "-Wl,--version-script"
        failure = "cannot link with a list of exports such as TensorFlow's rules write"
        run(failure, *module, f"{flag},exports.lds", "-o", "module.so", fix=export_fix)
    run("cannot link a small program", *for_c, "-rdynamic", "loader.c", "-ldl", *linking, "-o", "loader")
    if toolchain.makes_programs_that_run():
        run("makes a library that does not load", folder / "loader", fix=export_fix)
