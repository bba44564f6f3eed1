"""Loaded into a build's Python, so that setuptools compiles an extension's files side by side.

`compile` still returns only when every object is made, and raises the error of the first file that fails.
"""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

_PACKAGES = ("distutils.", "setuptools._distutils.")
_MODULES = {package + name for package in _PACKAGES for name in ("ccompiler", "compilers.C.base")}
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


def _is_unchanged(compiler: Any) -> bool:
    """A project's own way to compile a file may not be safe in threads, or may use the object at once."""
    methods = (getattr(compiler, name) for name in ("_compile", "spawn", "call") if hasattr(compiler, name))
    return all(
        getattr(method, "__globals__", {}).get("__name__", "").startswith(_PACKAGES) for method in methods
    )


def _patch(compiler_class: Any, fifo: str) -> None:
    import copy
    import functools

    in_a_row = compiler_class.compile

    @functools.wraps(in_a_row)
    def compile(self: Any, *words: Any, **named: Any) -> Any:
        if not (_is_unchanged(self) and os.path.exists(fifo)):
            return in_a_row(self, *words, **named)
        calls: list[tuple[Any, ...]] = []
        recorder = copy.copy(self)
        recorder._compile = lambda *call: calls.append(call)
        objects = in_a_row(recorder, *words, **named)
        made = {os.path.abspath(call[0]) for call in calls if str(call[1]).endswith(_INDEPENDENT)}
        if len(made) == len(calls) > 1:
            with open(os.open(fifo, os.O_RDWR | os.O_NONBLOCK), "rb", buffering=0) as tokens:
                run_side_by_side(self._compile, calls, tokens.fileno())
        else:
            for call in calls:
                self._compile(*call)
        return objects

    compiler_class.compile = compile


class _Finder:
    """Patches the base class of compilers once it is imported, so that no Python pays for importing it."""

    def __init__(self, fifo: str) -> None:
        self._fifo = fifo

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        if name not in _MODULES:
            return None
        from importlib.machinery import PathFinder, SourceFileLoader

        fifo = self._fifo

        class Loader(SourceFileLoader):
            """Runs the module, and patches the class if it is defined there."""

            def exec_module(self, module: ModuleType) -> None:
                super().exec_module(module)
                found = getattr(module, "CCompiler", None) or getattr(module, "Compiler", None)
                if found and found.__module__ == name:
                    _patch(found, fifo)

        spec = PathFinder.find_spec(name, path)
        if spec and isinstance(spec.loader, SourceFileLoader):
            spec.loader = Loader(name, spec.loader.path)
        return spec


def main(*, fifo: str) -> None:
    sys.meta_path.insert(0, _Finder(fifo))
