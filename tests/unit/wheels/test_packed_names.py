import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from felloe.wheels.formats.registry import read_binary
from felloe.wheels.formats.slices import BLOCK, PackedNames, Strings, names_at
from tests.support.native import HOST, MACOS
from tests.support.wheel_samples import module

NAMES = st.text("ab_é\udcff", max_size=3)


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.lists(NAMES, min_size=1)), st.frozensets(NAMES))
def test_it_behaves_as_a_set(blocks, others):
    packed, plain = PackedNames(blocks), {name for block in blocks for name in block}
    assert (sorted(packed), len(packed)) == (sorted(plain), len(plain))
    assert (others - packed, others & packed) == (others - plain, others & plain)
    assert packed.isdisjoint(others) == plain.isdisjoint(others)


@pytest.mark.parametrize("target", [HOST, MACOS])
def test_a_library_with_many_exports(target):
    names = {f"value{number}" for number in range(2 * BLOCK + 1)}
    (library,) = read_binary(module(target, "".join(f"int {name} = 1;" for name in sorted(names))))
    assert {name for name in library.exports if name.startswith("value")} == names
    assert not names - library.exports
    assert "value" not in library.exports


def test_many_names_take_less_room_than_their_table():
    names = [f"_ZN10tensorflow8OpKernel{number:080}Ev" for number in range(10 * BLOCK)]
    table = "".join(f"{name}\0" for name in names).encode()
    strings, offsets = Strings(table), range(0, len(table), len(names[0]) + 1)
    tracemalloc.start()
    try:
        packed = names_at(strings, offsets)
        held, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert packed == set(names)
    assert held < len(table) / 4
