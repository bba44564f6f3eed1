"""Cargo.lock, as the crates that it pins."""

import json
import re
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Self
from urllib.parse import parse_qsl

import msgspec

from felloe.store.lock_file import Pin

LOCK_NAME = "Cargo.lock"
_Word = Annotated[str, msgspec.Meta(pattern=r"^\w[\w.+-]*\Z")]


class Crate(msgspec.Struct, frozen=True, omit_defaults=True):
    """A package of a Cargo.lock. One of the source's own has no `source`."""

    name: _Word
    version: _Word
    source: str = ""
    checksum: str = ""
    dependencies: tuple[str, ...] = ()

    @property
    def label(self) -> str:
        return f"{self.name}-{self.version}"

    @property
    def commit(self) -> str:
        return self.source.partition("#")[2] if self.source.startswith("git+") else ""

    @property
    def address(self) -> str:
        """The repository, or the registry's index, as Cargo's settings name it."""
        return re.sub(r"^(git|registry)\+|[?#].*", "", self.source)

    @property
    def reference(self) -> dict[str, str]:
        """The `branch`, `tag` or `rev` by which a manifest asks for a repository."""
        pairs = parse_qsl(self.source.partition("#")[0].partition("?")[2])
        return {key: value for key, value in pairs if key in ("branch", "tag", "rev")}

    @property
    def is_of_usual_registry(self) -> bool:
        """Whether it is of the registry that Cargo knows by itself, whose index is Rust's own repository."""
        return self.source.startswith("registry+") and "/rust-lang/" in self.source

    @property
    def is_pinned(self) -> bool:
        return bool(re.fullmatch("[0-9a-f]{40}|[0-9a-f]{64}", self.commit or self.checksum))

    @property
    def pin(self) -> Pin:
        if self.commit:
            return Pin(self.name, self.version, commit=self.commit)
        return Pin(self.name, self.version, file=f"{self.label}.crate", sha256=self.checksum)


@dataclass(frozen=True)
class CargoLock:
    """Its packages, and the version of its format: 0 for the two that name none."""

    version: int
    packages: tuple[Crate, ...]

    @classmethod
    def parse(cls, text: str) -> Self | None:
        """Return None for a text that is no Cargo.lock, or that leaves a crate unpinned."""
        try:
            document = tomllib.loads(text)
            checksums = document.get("metadata", {})  # Where the first format has them.
            for table in document["package"]:
                key = f"checksum {table['name']} {table['version']} ({table.get('source')})"
                if checksums.get(key, "<none>") != "<none>":
                    table["checksum"] = checksums[key]
            return cls.from_facts([{"format": document.get("version", 0)}, *document["package"]])
        except (ValueError, KeyError, TypeError, AttributeError):
            return None

    @classmethod
    def from_facts(cls, facts: Sequence[dict[str, Any]]) -> Self | None:
        try:
            lock = cls(int(facts[0]["format"]), msgspec.convert(facts[1:], tuple[Crate, ...]))
        except (ValueError, KeyError, TypeError):
            return None
        return lock if all(crate.is_pinned for crate in lock.crates) else None

    def as_facts(self) -> list[dict[str, Any]]:
        """Return it as felloe.lock holds it."""
        return [{"format": self.version}, *msgspec.json.decode(msgspec.json.encode(self.packages))]

    @property
    def crates(self) -> list[Crate]:
        """Those that come from outside the source."""
        return [crate for crate in self.packages if crate.source]

    def text(self) -> str:
        lines = [f"version = {self.version}"] if self.version else []
        for table in self.as_facts()[1:]:
            lines += ["", "[[package]]", *(f"{key} = {json.dumps(value)}" for key, value in table.items())]
        return "\n".join(lines) + "\n"
