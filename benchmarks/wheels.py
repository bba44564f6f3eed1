"""retag and check beside `wheel tags` and `auditwheel show`, as whole processes, on tensorflow-cpu 2.8.4.

Takes a few minutes and 5 GB of temporary files. Exits with 1 if a target is missed. Targets are
held against CPU time, which other work on the machine disturbs least.
"""

import compileall
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import felloe
from felloe.wheels.metadata import DistInfo, format_record
from felloe.wheels.zip.archive import Archive
from felloe.wheels.zip.writer import writing
from tests.support.packed import pack_wheel
from tests.support.published import published_wheel

# `wheel tags` crashes on the published name, which lacks one of the two tags in WHEEL.
NAME = "tensorflow_cpu-2.8.4-cp39-cp39-manylinux2010_x86_64.manylinux_2_12_x86_64.whl"
NEW_TAG = "manylinux2014_x86_64"
SCALE = 10
FEW = 200


class Cost(NamedTuple):
    cpu: float
    wall: float
    megabytes: float


def measure(module, *words, runs=1, out=None):
    costs = []
    for _ in range(runs):
        if out:
            shutil.rmtree(out, ignore_errors=True)
        start = time.perf_counter()
        process = subprocess.Popen(
            [sys.executable, "-m", module, *words, *(("--out", out) if out else ())],
            stdout=subprocess.DEVNULL,
        )
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            sys.exit(f"{module} {words[0]} failed.")
        peak = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
        costs.append(Cost(usage.ru_utime + usage.ru_stime, time.perf_counter() - start, peak))
    return costs


def median(label, costs):
    cost = sorted(costs)[len(costs) // 2]
    print(f"{label:<28}{cost.cpu:>8.2f}{cost.wall:>8.2f}{cost.megabytes:>9.0f}", flush=True)
    return cost


def enlarge(source, target):
    """A sound wheel that holds the package SCALE times, each in a folder of its own."""
    with Archive(source) as archive, writing(target) as writer:
        info = DistInfo(archive)
        record, rows = info.read_record(), []
        for member in archive.files.values():
            is_metadata = member.name.startswith(info.folder)
            for name in [member.name] if is_metadata else [f"copy{n}/{member.name}" for n in range(SCALE)]:
                rows.append((name, record[member.name]))
                if name != info.record_path:
                    writer.write(member._replace(name=name), archive.packed_chunks(member))
        writer.add(archive.files[info.record_path], [format_record(rows)])


def folders(scratch):
    """For each command, how many times as long a folder of SCALE times as many tiny wheels takes."""
    for count in (FEW, FEW * SCALE):
        for index in range(count):
            pack_wheel(Path(scratch, str(count)), {"demo.py": ""}, name=f"demo{index}")
    growth = {}
    for command in ("retag", "repair"):
        few, many = (
            median(
                f"felloe {command}, {count} wheels",
                measure("felloe", command, Path(scratch, str(count)), out=Path(scratch, "out"), runs=3),
            )
            for count in (FEW, FEW * SCALE)
        )
        growth[command] = many.cpu / few.cpu
    return growth


def main():
    # pip compiled the other tools when it installed them.
    compileall.compile_dir(Path(felloe.__file__).parent, quiet=1)
    with tempfile.TemporaryDirectory() as scratch:
        wheel, large, out = Path(scratch, NAME), Path(scratch, "large", NAME), Path(scratch, "out")
        shutil.copyfile(published_wheel("tensorflow-cpu==2.8.4"), wheel)
        print(f"{'':<28}{'CPU s':>8}{'wall s':>8}{'peak MB':>9}")
        new_tag = ("--platform-tag", NEW_TAG)
        # A machine's speed drifts within a peer's one long run, so felloe runs before, between and after.
        retags, checks, peers = [], [], []
        for peer in (("wheel", "tags", wheel, *new_tag), ("auditwheel", "show", wheel), ()):
            retags += measure("felloe", "retag", wheel, *new_tag, out=out, runs=5)
            checks += measure("felloe", "check", wheel, runs=3)
            peers += measure(*peer) if peer else []
        retag, tags = median("felloe retag", retags), median("wheel tags", peers[:1])
        check, show = median("felloe check", checks), median("auditwheel show", peers[1:])
        median("felloe retag, auto", measure("felloe", "retag", wheel, "--platform-tag=auto", out=out))
        enlarge(wheel, large)
        # Several runs here too: the first to write a file of a new size also pays for fresh page cache.
        large_retag = median(
            f"felloe retag, {SCALE}x wheel", measure("felloe", "retag", large, *new_tag, out=out, runs=5)
        )
        large_check = median(f"felloe check, {SCALE}x wheel", measure("felloe", "check", large, runs=3))
        growths = folders(scratch)
    print()
    met = []
    for name, growth in growths.items():
        met.append(growth <= SCALE * 1.2)
        print(f"{'met   ' if met[-1] else 'MISSED'} {name}: {growth:.1f}x the time on {SCALE}x the wheels")
    for name, ours, theirs, larger, speed, memory in (
        ("retag", retag, tags, large_retag, 60, 100),
        ("check", check, show, large_check, 20, 300),
    ):
        ratio, growth = theirs.cpu / ours.cpu, larger.cpu / ours.cpu
        for is_met, text in (
            (
                ratio >= speed,
                f"{ratio:.0f}x faster ({theirs.wall / ours.wall:.0f}x by wall time); target {speed}x",
            ),
            (ours.megabytes < memory, f"{ours.megabytes:.0f} MB; target under {memory}"),
            (larger.megabytes < 300, f"{larger.megabytes:.0f} MB on {SCALE}x the wheel; target under 300"),
            (growth <= SCALE, f"{growth:.1f}x the time on {SCALE}x the wheel; target linear"),
        ):
            met.append(is_met)
            print(f"{'met   ' if is_met else 'MISSED'} {name}: {text}")
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
