"""Removes the debug map from a Mach-O file, in place, where Apple's `strip` is not at hand."""

import struct

from felloe.wheels.formats.macho.image import MachO
from felloe.wheels.formats.slices import Strings, encode

_STAB = 0xE0
_NLIST = struct.Struct("<LBBHQ")
_INDIRECT_SPECIAL = 0xC000_0000


def has_debug_map(image: MachO) -> bool:
    """Return whether it has symbols that point to object files, which is where its DWARF stays."""
    commands = image.symbol_commands()
    if not commands:
        return False
    offset, count = struct.unpack_from("<2L", image.data, commands[0] + 8)
    return any(kind & _STAB for kind in image.take(offset, count * _NLIST.size, "symbols")[4 :: _NLIST.size])


def drop_debug_map(image: MachO) -> None:
    """Drop the debug map. Zeros fill the string table to its old end, so the signature keeps its place."""
    commands, data = image.symbol_commands(), image.data
    assert commands
    assert not isinstance(data, bytes)
    symbols_at, count, strings_at, strings_size = struct.unpack_from("<4L", data, commands[0] + 8)
    ranges = list(struct.unpack_from("<18L", data, commands[1] + 8))
    local_count, indirect_at, indirect_count = ranges[1], ranges[12], ranges[13]
    symbols_end, indirect_size = symbols_at + count * _NLIST.size, 4 * indirect_count
    # Linkers write symbols, indirect symbols and names in this order. Any other layout is left as it is.
    is_usual = 0 <= strings_at - symbols_end - indirect_size < 16 and (
        not indirect_count or indirect_at == symbols_end
    )
    if not is_usual or ranges[0] or any(ranges[index] for index in (7, 9, 11, 15)):
        return
    rows = list(_NLIST.iter_unpack(image.take(symbols_at, count * _NLIST.size, "symbols")))
    indices = [index for index, row in enumerate(rows) if index >= local_count or not row[1] & _STAB]
    kept = [rows[index] for index in indices]
    removed = len(rows) - len(kept)
    if any(kind & 0xEE == 0xA for _, kind, *_ in kept):  # An alias, whose value is the offset of a name.
        return
    new_index = {old: new for new, old in enumerate(indices)}
    indirect = [
        index if index & _INDIRECT_SPECIAL else new_index.get(index, 0)
        for (index,) in struct.iter_unpack("<L", image.take(symbols_end, indirect_size, "symbols"))
    ]
    names = Strings(image.take(strings_at, strings_size, "string table") + b"\0").many(
        [row[0] for row in kept]
    )
    strings, offsets = bytearray(b" \0"), {"": 1}
    for name in names:
        if name not in offsets:
            offsets[name] = len(strings)
            strings += encode(name) + b"\0"
    block = b"".join(_NLIST.pack(offsets[name], *row[1:]) for name, row in zip(names, kept, strict=True))
    block += struct.pack(f"<{indirect_count}L", *indirect)
    shift, end = removed * _NLIST.size, strings_at + strings_size
    block = block.ljust(strings_at - shift - symbols_at, b"\0") + strings
    if symbols_at + len(block) > end:
        return
    data[image.start + symbols_at : image.start + end] = block.ljust(end - symbols_at, b"\0")
    struct.pack_into("<3L", data, commands[0] + 12, len(kept), strings_at - shift, strings_size + shift)
    ranges[1], ranges[2], ranges[4] = (max(0, ranges[index] - removed) for index in (1, 2, 4))
    ranges[12] = indirect_at - shift if indirect_count else 0
    struct.pack_into("<18L", data, commands[1] + 8, *ranges)
