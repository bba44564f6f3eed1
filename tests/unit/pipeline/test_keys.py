from dataclasses import dataclass, field
from pathlib import Path

import pytest

from felloe.pipeline.keys import key_of
from felloe.pipeline.step_files import Files
from felloe.recipe.model import Build


@dataclass(frozen=True)
class Inputs:
    settings: Build
    note: str = field(default="", compare=False)


def test_the_order_of_a_table_is_part_of_its_key():
    """A later entry of build.stage overwrites an earlier one."""
    assert key_of(Build(stage={"a": "1", "b": "2"})) != key_of(Build(stage={"b": "2", "a": "1"}))


def test_every_field_counts_unless_it_is_declared_not_to():
    assert key_of(Inputs(Build(), "x")) == key_of(Inputs(Build())) != key_of(Inputs(Build(artifact="x")))


def test_files_stand_for_their_content_and_a_bare_path_is_refused():
    for name in "ab":
        Path(name).write_text("same")
    assert key_of(Files({"f": Path("a")})) == key_of(Files({"f": Path("b")}))
    Path("b").chmod(0o755)
    assert key_of(Files({"f": Path("a")})) != key_of(Files({"f": Path("b")}))
    with pytest.raises(TypeError, match="cannot be part of a key"):
        key_of([Path("a")])
