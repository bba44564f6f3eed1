"""The frameworks as `doctor` finds them in an environment. A build needs none of this."""

from collections.abc import Callable, Iterable, Mapping
from typing import Protocol

from felloe.findings import Finding
from felloe.frameworks.tensorflow.doctor import installed_tensorflow
from felloe.wheels.installed.environment import Distribution, Environment


class InstalledFramework(Protocol):
    """A framework as an environment has it."""

    def findings(self) -> Iterable[Finding]:
        """Return what is wrong with the framework and with the packages that have to fit it."""

    def replacement_for(self, found: Distribution) -> list[str]:
        """Return the commands that fix one of its packages, where installing that again would not."""


_FINDERS: Mapping[str, Callable[[Environment], InstalledFramework | None]] = {
    "tensorflow": installed_tensorflow
}


def installed_frameworks(environment: Environment) -> dict[str, InstalledFramework]:
    """Return the frameworks that an environment has, by kind."""
    found = {kind: find(environment) for kind, find in _FINDERS.items()}
    return {kind: framework for kind, framework in found.items() if framework}
