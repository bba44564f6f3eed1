"""What a cell turns out to need from another, which the session then adds to the graph."""

from dataclasses import dataclass

from felloe.store.lock_file import Pin
from felloe.targets import Target


@dataclass(frozen=True)
class WantedWheel:
    """The wheel of a build or test requirement that has only an sdist."""

    sdist: Pin
    python: str
    platform: Target


@dataclass(frozen=True)
class WantedProgram:
    """A program that a recipe compiles, such as Bazel where no binary of it can be had."""

    recipe: str
    release: str
    platform: Target


Wanted = WantedWheel | WantedProgram


class Unbuilt(Exception):
    """Work cannot go on until these are built. It is then done again, and finds them in `Fetcher.built`."""

    def __init__(self, *wanted: Wanted) -> None:
        self.wanted = wanted

    def __str__(self) -> str:
        return ", ".join(
            item.sdist.name if isinstance(item, WantedWheel) else item.recipe for item in self.wanted
        )
