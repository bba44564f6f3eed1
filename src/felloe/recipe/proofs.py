"""The record of how far a recipe's cells are proven: its proof.toml, and this machine's own builds."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal

import msgspec

from felloe.errors import UsageError
from felloe.recipe.cell import Cell
from felloe.recipe.loader import LoadedRecipe
from felloe.recipe.lookup import FILE_NAME
from felloe.recipe.model import Proof
from felloe.recipe.rendering import declared_proof
from felloe.store.cache import Cache
from felloe.store.entries import digest
from felloe.system.files import write_atomically, write_users_file
from felloe.system.formats import convert, read_toml, require_schema
from felloe.system.redact import redact

SCHEMA = 1
PROOF_NAME = "proof.toml"
_MAX_BYTES = 1 << 20
_STRENGTH = ("stand-in", "inspected", "emulated", "tested")


class Record(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """One build that reached a proof. A `stand_in` was built from another source than the pinned one."""

    release: str
    parameters: dict[str, str] = msgspec.field(default_factory=dict)
    python: str
    platform: str
    host: str
    level: Literal["inspected", "emulated", "tested"]
    stand_in: bool = False
    sha256: str

    @property
    def key(self) -> tuple[object, ...]:
        """What identifies a build. A later build replaces the record that has its key."""
        cell = (self.release, tuple(sorted(self.parameters.items())), self.python, self.platform)
        return (*cell, self.host, self.stand_in)

    @property
    def proof(self) -> Proof:
        how = "Built" if self.host == self.platform else "Cross-built"
        if self.stand_in:
            return Proof(
                level="stand-in", note=f"{how} on {self.host} from another source, and {self.level}."
            )
        return Proof(level=self.level, note=f"{how} on {self.host}.")

    @property
    def strength(self) -> tuple[int, int]:
        return _STRENGTH.index(self.proof.level), _STRENGTH.index(self.level)

    def is_of(self, cell: Cell, loaded: LoadedRecipe) -> bool:
        """Whether this records a cell, on any host. 2.8.0 counts for 2.8, and a program for any Python."""
        recipe = loaded.recipe

        def fits(name: str, wanted: str) -> bool:
            built = self.parameters.get(name, recipe.parameters[name].default or "")
            is_version = recipe.parameters[name].kind == "version"
            return built == redact(wanted) or (is_version and built.startswith(f"{wanted}."))

        return (
            (self.release, self.platform) == (cell.release.version, str(cell.platform))
            and (self.python == cell.python or recipe.product == "program")
            and all(fits(name, wanted) for name, wanted in cell.parameters.items())
        )


class _Document(msgspec.Struct, forbid_unknown_fields=True):
    """A whole proof.toml."""

    schema: int
    builds: tuple[Record, ...] = ()


def proof_path(loaded: LoadedRecipe) -> Path | None:
    """Return where a recipe's proof.toml belongs; None for a lone file, which may share its folder."""
    return loaded.path.with_name(PROOF_NAME) if loaded.path.name == FILE_NAME else None


def published_records(loaded: LoadedRecipe) -> tuple[Record, ...]:
    """Read the records beside a recipe. Those of a recipe that it extends say nothing of it."""
    path = proof_path(loaded)
    if not (path and path.exists()):
        return ()
    fix = "Restore it, or delete it and record the builds again."
    document = read_toml(path, _MAX_BYTES, fix)
    require_schema(document, SCHEMA, "record of proof", path, fix)
    return convert(document, _Document, path, fix).builds


def publish_records(loaded: LoadedRecipe, records: Iterable[Record], failed: Iterable[str]) -> Path:
    """Add to proof.toml, and withdraw from it the files with the `failed` hashes."""
    import tomlkit  # Slow to load, and every build imports this module.

    path = proof_path(loaded)
    if not path:
        raise UsageError(f"{loaded.path} has no folder of its own.", f"Move it to NAME/{FILE_NAME}.")
    withdrawn = set(failed)
    latest = {
        record.key: record
        for record in (*published_records(loaded), *records)
        if record.sha256 not in withdrawn
    }
    builds = tomlkit.array().multiline(True)
    for key in sorted(latest):
        row = tomlkit.inline_table()
        row.update(msgspec.to_builtins(latest[key]))
        builds.append(row)
    heading = "# Written by `felloe recipes NAME --record FOLDER`, from the manifests of builds.\n"
    write_users_file(path, heading + tomlkit.dumps({"schema": SCHEMA, "builds": builds}))
    return path


def proof_of(loaded: LoadedRecipe, cell: Cell) -> Proof:
    """What the recipe's own files say of a cell that is built on this kind of host."""
    on_host = [record for record in published_records(loaded) if record.host == str(cell.host)]
    record = strongest(on_host, cell, loaded)
    return record.proof if record else declared_proof(loaded, cell)


def strongest(records: Sequence[Record], cell: Cell, loaded: LoadedRecipe) -> Record | None:
    """Return the strongest record of a cell, and the first among equals."""
    return max(
        (record for record in records if record.is_of(cell, loaded)),
        key=lambda record: record.strength,
        default=None,
    )


class OwnRecords:
    """The proofs that this machine has reached with a recipe. Each is a file, so builds need no lock."""

    def __init__(self, loaded: LoadedRecipe, cache: Cache) -> None:
        self._folder = cache.area("proofs") / digest(str(loaded.path.resolve()))[:20]

    def read(self) -> list[Record]:
        return [*self._by_file().values()]

    def add(self, record: Record) -> None:
        path, content = self._folder / f"{digest(record.key)[:20]}.json", msgspec.json.encode(record)
        if not (path.is_file() and path.read_bytes() == content):
            write_atomically(path, content)

    def withdraw(self, sha256: str) -> None:
        for path, record in self._by_file().items():
            if record.sha256 == sha256:
                path.unlink(missing_ok=True)

    def _by_file(self) -> dict[Path, Record]:
        found = {}
        for path in sorted(self._folder.glob("*.json")):
            with suppress(OSError, msgspec.DecodeError):  # What is damaged proves nothing.
                found[path] = msgspec.json.decode(path.read_bytes(), type=Record)
        return found
