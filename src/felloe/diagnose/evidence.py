"""What a log shows around an error: where it arose, what the tool said of it, and who ran the build.

Free text is for a message only. What goes into a fix is a single word that no shell acts on.
"""

import re
import textwrap
from dataclasses import dataclass
from functools import cached_property

from felloe.diagnose.logs import Window
from felloe.diagnose.phrases import first_match
from felloe.diagnose.suppliers import package_manager_signs
from felloe.diagnose.wording import BuildContext, setting
from felloe.system.redact import redact

_BAZEL = ("{bazel|execroot/|.bzl|/BUILD:#|Compiling ...failed: (Exit}",)
_UV = ("{The build backend returned an error|/uv/builds-v|/uv/sdists-v|No solution found when}",)
_FAILED_PACKAGE = ("Failed building wheel for %name%", "Failed to {build|download and build} %name%")
_NOT_PACKAGES = {"installable", "one", "a", "the", "wheel", "wheels"}  # "Failed to build installable wheels"
_REACH = 3000
_PLACE = re.compile(r"([\w.+-]{1,100}\.[A-Za-z][\w+]{0,5}|BUILD|WORKSPACE)[:(](\d{1,7})\b")
_QUOTED = re.compile(r"['`\"\u2018]([\w.+/@:~-]{1,200})['`\"\u2019]", re.ASCII)
_FRAME = re.compile(r'File "([^"\n]{1,400})", line (\d{1,7})')
_INSTALLED = re.compile(r"(?:site|dist)-packages[/\\](\w+)", re.ASCII)
_SYSTEM = re.compile(r"/include/c\+\+/|/usr/lib/gcc/|\.sdk/|/lib/clang/")
_LIBRARY = re.compile(r"(?:/usr|/usr/local|/opt/\w+|/envs/[\w.-]+|conda\d?)/include/(\w+)", re.ASCII)
_PYTHON = re.compile(rb"(?:[/\\][Pp]ython|cpython-|\.cp)3\.?([6-9]|[1-9]\d)(?!\d)")
_PARAGRAPH_END = re.compile(r"\n\s*\n|\n\s*(?:Call Stack|-- |CMake Error|A full log)")


@dataclass(frozen=True)
class LogEvidence:
    """The log around one match of a rule. The rule's templates have it as `log`."""

    window: Window
    span: range
    around: range

    def has(self, *written: str) -> bool:
        """Return whether one of these phrases stands within a screenful."""
        return first_match(written, self.window, self.around) is not None

    def _shows(self, written: tuple[str, ...]) -> bool:
        return first_match(written, self.window, range(len(self.window.squeezed))) is not None

    @property
    def tensorflow(self) -> bool:
        return self.has("tensorflow")

    @property
    def by_felloe(self) -> bool:
        return self.window.heading is not None

    @cached_property
    def bazel(self) -> bool:
        return self.window.heading.bazel if self.window.heading else self._shows(_BAZEL)

    @cached_property
    def package_manager(self) -> str:
        signs = package_manager_signs()
        # felloe runs on Linux with glibc, or on a Mac. Any other system in its logs is the target.
        possible = ["brew"] if self.by_felloe else list(signs)
        return next((name for name in possible if self._shows(signs[name])), "apt")

    def export(self, **variables: str) -> str:
        """Return the command that sets variables in the shell of the log's system."""
        return setting(variables, self.context)

    @cached_property
    def package(self) -> str:
        """The package that the installer goes on to give up on, or else a placeholder."""
        match = first_match(_FAILED_PACKAGE, self.window, range(self.span.stop, len(self.window.squeezed)))
        match = match or first_match(_FAILED_PACKAGE, self.window, self.around)
        name = match.names["name"].partition("==")[0] if match else ""
        return name if re.fullmatch(r"\w[\w.-]*", name) and name not in _NOT_PACKAGES else "PACKAGE"

    @property
    def python(self) -> str:
        """The version of Python that the log's paths name, or else a placeholder."""
        found = _PYTHON.search(self.window.plain)
        return f"3.{found[1].decode()}" if found else "VERSION"

    @cached_property
    def context(self) -> BuildContext:
        heading = self.window.heading
        return BuildContext(
            by_felloe=self.by_felloe,
            own_compiler=bool(heading and heading.own_compiler),
            bazel=self.bazel,
            uv=self._shows(_UV),
            package_manager=self.package_manager,
            package=self.package,
        )

    def upgrade(self) -> str:
        """Return how to get a newer release of the package that failed."""
        if self.by_felloe:
            return "ask for it in the requirements, or add it to the recipe with felloe update"
        return f"{'uv pip' if self.context.uv else 'python -m pip'} install --upgrade {self.package}"

    @property
    def _before(self) -> str:
        start = self.window.position(self.span.start)
        return self.window.plain[max(start - _REACH, 0) : start].decode(errors="replace")

    @property
    def _after(self) -> str:
        stop = self.window.position(self.span.stop - 1) + 1
        return self.window.plain[stop : stop + _REACH].decode(errors="replace")

    @property
    def _line(self) -> str:
        return self.window.locate(self.span.start)[1]

    @property
    def said(self) -> str:
        """The rest of the line, in quotes; or the next paragraph, where the line only introduces it."""
        rest, _, following = self._after.partition("\n")
        text = rest.strip() or _PARAGRAPH_END.split(following.strip(), maxsplit=1)[0]
        return _quoted(text)

    @property
    def whole_line(self) -> str:
        """The error's line, in quotes."""
        return _quoted(self._line)

    @property
    def subject(self) -> str:
        """The first word in quotes on the rest of the line."""
        found = _QUOTED.search(self._after.partition("\n")[0])
        return found[1] if found else ""

    @property
    def place(self) -> str:
        """The file and line that the error's line names."""
        found = _PLACE.search(self._line)
        return f"{found[1]}:{found[2]}" if found else "the place that the log gives"

    @property
    def frame(self) -> str:
        """The file and line that the traceback ends in."""
        frames = _FRAME.findall(self._before)
        if not frames:
            return "the last frame of the traceback"
        path, line = frames[-1]
        name = "setup.py" if path == "<string>" else re.split(r"[/\\]", path)[-1]
        return (
            f"line {line} of {name}" if re.fullmatch(r"[\w.-]+", name) else "the last frame of the traceback"
        )

    @property
    def raiser(self) -> str:
        """The installed package that the traceback ends in, if it ends in one."""
        frames = _FRAME.findall(self._before)
        found = _INSTALLED.search(frames[-1][0]) if frames else None
        return found[1] if found else ""

    def fix_source(self) -> str:
        """Return what to do about a compile error, which depends on whose file it is in."""
        path = self._line.partition("error")[0]
        if _SYSTEM.search(path):
            return (
                "The error is in the compiler's or the system's own headers. Check that CC, CXX, CPATH and "
                "SDKROOT belong to one toolchain, then follow the notes back to the project's file."
            )
        if owner := _INSTALLED.search(path) or _LIBRARY.search(path):
            return (
                f"The error is in a header of {owner[1]}. Use the version of it, and the compiler and -std, "
                "that the project names."
            )
        if self.has("__pyx_"):
            return (
                "Cython wrote this file. Delete it, and build with a current Cython, which writes it again.\n"
                "If the error stays, check the version of the library that it wraps."
            )
        return (
            f"Correct {self.place}, in a recipe with a patch. If that release builds for others, use the "
            f"compiler and libraries of its time, or a newer release: {self.upgrade()}"
        )


def _quoted(text: str) -> str:
    return f"`{textwrap.shorten(redact(text), 200, placeholder=' ...')}`"
