"""`fetch`, and the bundle that carries what it gathered to a machine with no network."""

import io
import json
import re
import tarfile
from pathlib import Path

import msgspec

from felloe.errors import FelloeError, UsageError
from felloe.pipeline.needs import runs_git
from felloe.pipeline.runner import CellRunner
from felloe.pipeline.steps.build import prepare
from felloe.pipeline.steps.provision import build_inputs
from felloe.store.lock_file import Pin, PinGroup
from felloe.store.requests import GitArchiveRequest
from felloe.system.files import replacing
from felloe.system.formats import convert, require_schema
from felloe.tools.fetcher import Fetcher
from felloe.tools.git import download_git

SCHEMA = 3
_CONTENTS = "felloe-bundle.json"
_REMAKE = "Make it again with: felloe fetch RECIPE --bundle FILE"
_MAX_CONTENTS_BYTES = 64 << 20


class _Contents(msgspec.Struct, forbid_unknown_fields=True):
    """A bundle's first member. Its groups are those of a lock file of the same schema."""

    schema: int
    pins: tuple[PinGroup, ...]


def gather(runner: CellRunner, *, for_bundle: bool = False) -> None:
    """Download every file itself, even where the cache holds a finished result made from it."""
    fetcher, sources, tree = runner.job.fetcher, runner.sources, runner.tree

    def download() -> None:
        for source in sources.values():
            if source.location:
                archive = Pin(sha256=source.archive(fetcher).name)
                if source.commit:
                    fetcher.pins.use(GitArchiveRequest(source.commit, source.location.submodules), [archive])
        if for_bundle and runs_git(runner.plan, runner.options.source):
            download_git(fetcher)  # The other machine may have none.
        resolved = runner.resolve("build", "test", "spare")
        for name, need in resolved.needs.needs.items():
            need.download(resolved.needs.pins[name], fetcher)
        if resolved.plan.builder.has_downloads():
            runner.check_machine()
            prepare(build_inputs(resolved, tree, sources, runner.job), runner.job, for_offline=True)

    runner.unkeyed_step("provision", download)


def write_bundle(path: Path, fetcher: Fetcher) -> None:
    """A plain tar: the pins, then each file under its sha256."""
    contents = msgspec.json.encode(
        _Contents(SCHEMA, tuple(group for _, group in sorted(fetcher.pins.used.items())))
    )
    with replacing(path) as scratch, tarfile.open(scratch, "w") as bundle:
        member = tarfile.TarInfo(_CONTENTS)
        member.size = len(contents)
        bundle.addfile(member, io.BytesIO(contents))
        for sha256 in sorted(fetcher.downloads.used):
            file, member = fetcher.downloads.fetch(sha256, sha256, []), tarfile.TarInfo(f"files/{sha256}")
            member.size = file.stat().st_size
            with file.open("rb") as content:
                bundle.addfile(member, content)


def load_bundle(path: Path, fetcher: Fetcher) -> int:
    """Returns how many files it holds."""
    if not path.is_file():
        raise UsageError(f"There is no bundle {path}.", "Make one with: felloe fetch RECIPE --bundle FILE")
    try:
        with tarfile.open(path) as bundle:
            first = bundle.next()
            if not first or first.name != _CONTENTS or first.size > _MAX_CONTENTS_BYTES:
                raise tarfile.ReadError(f"it does not begin with {_CONTENTS}")
            document = json.load(bundle.extractfile(first) or io.BytesIO())
            require_schema(document, SCHEMA, "bundle", path, _REMAKE)
            contents = convert(document, _Contents, path, _REMAKE)
            files = [
                member
                for member in bundle
                if member.isfile() and re.fullmatch("files/[0-9a-f]{64}", member.name)
            ]
            for done, member in enumerate(files):
                fetcher.reporter.progress(done, len(files), f"files of {path.name}")
                fetcher.downloads.take(
                    member.name.removeprefix("files/"), bundle.extractfile(member) or io.BytesIO(), str(path)
                )
    except (tarfile.TarError, ValueError, EOFError) as error:
        reason = str(error).splitlines()[0].rstrip(":")
        raise FelloeError(f"{path} is not a whole felloe bundle ({reason}).", "Copy it again.") from None
    fetcher.pins.add_bundle(contents.pins)
    return len(files)
