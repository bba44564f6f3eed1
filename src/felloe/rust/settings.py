"""Cargo's settings for a build, which take every crate from a folder."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path

from felloe.rust.crates import folder_name
from felloe.rust.lock import Crate

Tables = dict[str, dict[str, str]]


def for_fetched(crates: Iterable[Crate], folder: Path, registries: Mapping[str, str]) -> Tables:
    """Return the tables for crates in their installed `folder`. `registries` has a crate of each, by name."""
    tables: Tables = {"source.crates-io": {"replace-with": "felloe-registry"}}
    tables["source.felloe-registry"] = {"directory": str(folder / "registry")}
    for crate in (crate for crate in crates if not crate.is_of_usual_registry):
        name = folder_name(crate)
        original = {"git": crate.address, **crate.reference} if crate.commit else {"registry": crate.address}
        tables[f"source.original-{name}"] = {**original, "replace-with": f"felloe-{name}"}
        tables[f"source.felloe-{name}"] = {"directory": str(folder / name)}
        for registry in (key for key, member in registries.items() if member == crate.name):
            tables[f"registries.{json.dumps(registry)}"] = {"index": crate.address}
    return tables


def for_vendored(sources: Mapping[str, Path]) -> Tables:
    """Return the tables that move a project's own folders of crates."""
    return {f"source.{json.dumps(name)}": {"directory": str(folder)} for name, folder in sources.items()}


def as_toml(tables: Tables) -> str:
    lines = []
    for name, table in tables.items():
        lines += [f"[{name}]", *(f"{key} = {json.dumps(value)}" for key, value in table.items())]
    return "".join(f"{line}\n" for line in lines)
