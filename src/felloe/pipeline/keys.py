"""Runs a step only where the store has no result for its inputs.

A step's inputs are a frozen dataclass, and its key is made from every field of that and from all of felloe's
code. The step is handed those inputs and a `Job`, and so has nothing to read that is not in its key.
"""

import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, fields, is_dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

import msgspec

from felloe.builders.base import CompileStage
from felloe.pipeline.job import Job
from felloe.pipeline.plan import Templated
from felloe.python.packager import Packager
from felloe.store.code import all_code
from felloe.store.entries import digest
from felloe.system.files import write_atomically
from felloe.tools.needs import PinnedNeeds

Value = TypeVar("Value")
Result = TypeVar("Result", bound=msgspec.Struct)


@dataclass(frozen=True)
class Done(Generic[Value]):
    """What a step gave, whether it had work to do and, for the user, why."""

    value: Value
    ran: bool
    reason: str = ""


@dataclass(frozen=True)
class Stored(Generic[Result]):
    """A step's result, and the folder of its files. As another step's input, it stands for its own key."""

    result: Result
    folder: Path
    identity: str


def key_of(value: object) -> object:
    """A value as plain data that keeps the order of its tables. What has an `identity` stands for that."""
    if value is None or isinstance(value, str | int):
        return value
    if hasattr(value, "identity"):
        return key_of(value.identity)
    if isinstance(value, Mapping):
        return [[key_of(name), key_of(item)] for name, item in value.items()]
    if isinstance(value, list | tuple):
        return [key_of(item) for item in value]
    if isinstance(value, bytes):
        return value.hex()
    return [type(value).__name__, key_of(_fields_of(value))]


class KeyedStep(Generic[Result]):
    """One step of a job, with its inputs."""

    def __init__(self, name: str, inputs: object, result: type[Result], job: Job) -> None:
        self._name, self._result, self._job = name, result, job
        # By name, so that a rerun can say which changed.
        self._digests = {"felloe": all_code()} | {
            key: digest(key_of(value)) for key, value in _named(inputs).items()
        }

    def is_stored(self) -> bool:
        return self._job.fetcher.store.find(self._name, self._digests, lambda _: None) is not None

    def run(self, make: Callable[[Path], Result]) -> Done[Stored[Result]]:
        """The stored result, or else the one that `make` gives, with its files in the folder that it gets."""
        history, before = _history(self._job, self._name), {}
        with suppress(OSError, ValueError):
            before = dict(json.loads(history.read_bytes()))
        entry = self._job.fetcher.store.ensure(
            self._name, self._digests, lambda folder: msgspec.to_builtins(make(folder))
        )
        if before != self._digests:
            write_atomically(history, json.dumps(self._digests))
        changed = [
            name for name in {**before, **self._digests} if before.get(name) != self._digests.get(name)
        ]
        reason = f"changed: {', '.join(changed)}" if changed else "not in the cache"
        stored = Stored(msgspec.convert(entry.data, self._result), entry.path, digest(self._digests))
        return Done(stored, entry.made_now, reason if before and entry.made_now else "")


def has_run_before(job: Job, step: str) -> bool:
    return _history(job, step).exists()


def _history(job: Job, step: str) -> Path:
    return job.fetcher.cache.area("history") / f"{job.name}-{step}.json"


def _fields_of(value: object) -> dict[str, Any]:
    if isinstance(value, msgspec.Struct):
        return msgspec.structs.asdict(value)
    if is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in fields(value) if field.compare}
    raise TypeError(f"A {type(value).__name__} says nothing of content, and cannot be part of a key.")


def _named(inputs: object) -> dict[str, object]:
    named: dict[str, object] = {}
    for name, value in _fields_of(inputs).items():
        parts: Mapping[str, object] = {name.replace("_", " "): value}
        if isinstance(value, PinnedNeeds):
            parts = {f"pins of {need}": pins for need, pins in value.pins.items()}
        elif isinstance(value, Templated) and is_dataclass(value.identity):
            parts = _named(value.identity)
        elif isinstance(value, CompileStage | Packager):
            # The packager has the same target.
            parts = {key: part for key, part in _named(value).items() if (name, key) != ("stage", "target")}
        assert not named.keys() & parts.keys(), "One input would hide another."
        named |= parts
    return named
