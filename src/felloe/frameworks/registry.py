"""The frameworks, by the `kind` that a recipe names."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from felloe.frameworks.tensorflow.framework import TensorFlow

if TYPE_CHECKING:  # `check` loads this module, and needs none of the tools behind that one.
    from felloe.frameworks.base import FrameworkAdapter

FRAMEWORKS: Mapping[str, "FrameworkAdapter"] = {"tensorflow": TensorFlow()}
# From each name that a framework is published under to its own.
TWINS: Mapping[str, str] = {
    name: adapter.names[0] for adapter in FRAMEWORKS.values() for name in adapter.names
}
