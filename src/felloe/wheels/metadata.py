"""The three files of a wheel's .dist-info folder that installers read: WHEEL, METADATA and RECORD."""

import base64
import csv
import io
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from felloe.wheels.faults import FaultId, WheelError, fault, some_of
from felloe.wheels.zip.archive import Archive

MAX_METADATA_BYTES = 64 << 20
PACK_AGAIN = "Pack the wheel again with `wheel pack`."

_END_OF_HEADERS = re.compile(r"^\r?\n", re.MULTILINE)
_FIELD = re.compile(r"[^\n]+\n?(?:[ \t][^\n]*\n?)*")


@dataclass(frozen=True)
class Headers:
    """A file of `Name: value` fields. An edit leaves every other byte, line endings included, as it was."""

    fields: tuple[str, ...]
    body: str

    @classmethod
    def parse(cls, content: bytes) -> "Headers":
        text = content.decode("utf-8", "surrogateescape")
        match = _END_OF_HEADERS.search(text)
        end = match.start() if match else len(text)
        return cls(tuple(_FIELD.findall(text, 0, end)), text[end:])

    def __bytes__(self) -> bytes:
        return "".join((*self.fields, self.body)).encode("utf-8", "surrogateescape")

    def all(self, name: str) -> list[str]:
        return [_value(field) for field in self.fields if _is_named(field, name)]

    def get(self, name: str) -> str:
        return next(iter(self.all(name)), "")

    def with_all(self, name: str, values: Iterable[str]) -> "Headers":
        """Return a copy with these values in place of the field's present ones."""
        newline = "\r\n" if self.fields and self.fields[0].endswith("\r\n") else "\n"
        fields = [field if field.endswith("\n") else field + newline for field in self.fields]
        present = {_value(field): field for field in fields if _is_named(field, name)}
        at = next((index for index, field in enumerate(fields) if _is_named(field, name)), len(fields))
        new = [present.get(value) or f"{name}: {value}{newline}" for value in values]
        rest = [field for field in fields[at:] if not _is_named(field, name)]
        return Headers((*fields[:at], *new, *rest), self.body)


def _is_named(field: str, name: str) -> bool:
    return field[: len(name) + 1].lower() == f"{name.lower()}:"


def _value(field: str) -> str:
    return re.sub(r"\r?\n", "", field.partition(":")[2]).strip()


class Row(NamedTuple):
    """What RECORD says of one member."""

    hash: str
    size: str


def record_hash(algorithm: str, digest: bytes) -> str:
    return f"{algorithm}={base64.urlsafe_b64encode(digest).decode().rstrip('=')}"


def format_record(rows: Iterable[tuple[str, Row]]) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows((name, *row) for name, row in rows)
    return text.getvalue().encode()


class DistInfo:
    """The .dist-info folder of an open wheel."""

    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self.folder = _dist_info_folder(archive)
        self.wheel_path, self.metadata_path, self.record_path = (
            f"{self.folder}/{name}" for name in ("WHEEL", "METADATA", "RECORD")
        )
        self.signature_paths = (f"{self.record_path}.jws", f"{self.record_path}.p7s")
        self.wheel = Headers.parse(self.read(self.wheel_path))
        self.metadata = read_metadata(archive, self.folder)

    @property
    def requirements(self) -> list[str]:
        return self.metadata.all("Requires-Dist")

    def read_record(self) -> dict[str, Row]:
        files = self._archive.files
        try:
            lines = io.TextIOWrapper(io.BytesIO(self.read(self.record_path)), "utf-8", newline="")
            # The archive's own copy of each name, since a large wheel's names take many megabytes.
            return {
                files[name].name if name in files else name: Row(digest, size)
                for name, digest, size in filter(None, csv.reader(lines))
            }
        except (ValueError, csv.Error):
            raise _error(
                "metadata-invalid", self.record_path, "It is not UTF-8 CSV with three columns."
            ) from None

    def record_with(self, changed: Mapping[str, Row]) -> bytes:
        """Return RECORD with these rows replaced, and the other lines as they are."""
        stale = (*changed, self.record_path, *self.signature_paths)
        starts = tuple(start.encode() for name in stale for start in (f"{name},", f'"{name}",'))
        kept = [
            line for line in self.read(self.record_path).splitlines() if line and not line.startswith(starts)
        ]
        return b"\n".join([*kept, format_record([*changed.items(), (self.record_path, Row("", ""))])])

    def read(self, name: str) -> bytes:
        return _read(self._archive, name)


def read_metadata(archive: Archive, folder: str = "") -> Headers:
    """Read a wheel's METADATA. `folder` spares the search for its .dist-info folder."""
    return Headers.parse(_read(archive, f"{folder or _dist_info_folder(archive)}/METADATA"))


def _dist_info_folder(archive: Archive) -> str:
    tops = {name.partition("/")[0] for name in archive.files if "/" in name}
    folders = [top for top in tops if top.endswith(".dist-info")]
    if not folders:
        raise _error("metadata-missing", archive.path.name, "It has no .dist-info folder, so it is no wheel.")
    if len(folders) > 1:
        message = f"It has more than one .dist-info folder: {some_of(folders)}."
        raise _error("metadata-invalid", archive.path.name, message, "Remove the stale one, and build again.")
    return folders[0]


def _read(archive: Archive, name: str) -> bytes:
    if name not in archive.files:
        raise _error("metadata-missing", name, "This file is missing, and installers need it.")
    if archive.files[name].size > MAX_METADATA_BYTES:
        raise _error("archive-limit", name, f"It is over the limit of {MAX_METADATA_BYTES >> 20} MiB.")
    return archive.read(name)


def _error(id: FaultId, path: str, message: str, fix: str = PACK_AGAIN) -> WheelError:
    return WheelError(fault(id, path, message, fix))
