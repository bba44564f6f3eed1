"""`build -r` beside pip and fromager. Run it as `./invoke bench sets --words 'ROW... --rounds 1'`.

Set-up downloads the files and the tools. Then all read one index on loopback, and the peers can reach nothing
else. Each round starts with nothing resolved, drafted or compiled. The peers use the system's gcc.
"""

import argparse
import json
import multiprocessing
import os
import statistics
import subprocess
import tempfile
import time
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from benchmarks import files
from benchmarks.builds import INVOKE, forget_results, report, step_seconds
from benchmarks.files import NATIVE, PURE, PYTHON
from benchmarks.latency import delayed
from felloe.execution.launcher.namespaces import leave_network
from felloe.system.files import remove
from felloe.tools.pythons import python_spec
from tests.support.cli import environment
from tests.support.index_samples import pip_reads
from tests.support.services import conda_prefix, debian_package, free_port, nginx_cache

PEERS = ["auditwheel", "patchelf", "fromager==0.77.0"]
SDISTS = {"fasttext": {"fasttext": NATIVE["fasttext"]}, "native": NATIVE, "pure": PURE}
LATENCY_SECONDS = 0.03
FLAGS = {"pure": ["--platform=all"], "published": ["--wheelhouse"]}


class Bench:
    """Each public method is one way to do a set's work, and returns its wall and CPU seconds."""

    def __init__(self, folder):
        self.folder, self.index = folder, folder / "index/data"
        folder.mkdir(parents=True, exist_ok=True)
        if not (folder / "port").exists():  # fromager's graph holds the index's address.
            (folder / "port").write_text(str(free_port()))
        self.port = int((folder / "port").read_text())
        self.url = f"http://127.0.0.1:{self.port}/simple"
        self.remote = ""

    def felloe(self, name, *flags, cache="cache"):
        self._forget(name, cache)
        words = ["build", "-r", f"{name}.txt", f"--python={PYTHON}", *FLAGS.get(name, ()), *flags, "--json"]
        times, output = self._run(*INVOKE, *words, cache=cache)
        self.artifacts = json.loads(output)["artifacts"]
        if name == "published":
            assert len([*self.folder.glob("dist/*.whl")]) == self._count(name)
        else:
            assert [it["verified"] for it in self.artifacts] == ["tested"] * self._count(name)
            print(" ", {it["recipe"]: round(sum(step_seconds(it).values()), 1) for it in self.artifacts})
        return times

    def felloe_alone(self, name):
        times = self.felloe(name)
        assert name not in ("fasttext", "native") or all(it["compiled"] for it in self.artifacts)
        self.hashes = [it["sha256"] for it in self.artifacts]
        return times

    def second_machine(self, name):
        """It is another cache, at another path. The first one fills the remote cache, and is not timed."""
        if not any(self.folder.glob("remote/data/ac/*")):
            forget_results(self.folder, objects=False)
            self._run(*INVOKE, "build", "-r", f"{name}.txt", f"--python={PYTHON}", self.remote)
        times = self.felloe(name, self.remote, cache="second/cache")
        assert [it["sha256"] for it in self.artifacts] == self.hashes
        print(f"  {sum(it['compiled'] for it in self.artifacts)} compiles")
        return times

    def felloe_again(self, name):
        return self._run(*INVOKE, "build", "-r", f"{name}.txt", f"--python={PYTHON}")[0]

    def invoke_list(self, name):
        return self._run(*INVOKE, "--list")[0]

    def pip_wheel(self, name):
        return self._pip("wheel", "--no-deps", "--wheel-dir=peer", name=name)

    def pip_and_auditwheel(self, name):
        built = self.pip_wheel(name)
        repaired = self._run("auditwheel", "repair", "-w", "peer/repaired", *self.folder.glob("peer/*.whl"))[
            0
        ]
        return built[0] + repaired[0], built[1] + repaired[1]

    def pip_download(self, name):
        return self._pip("download", "--dest=peer", name=name)

    def fromager(self, name):
        if not (self.folder / "work-dir/graph.json").exists():
            self._run("fromager", "--network-isolation", "bootstrap", "--sdist-only", "-r", f"{name}.txt")
        return self._run(
            "fromager", "--network-isolation", "build-parallel", "--force", "work-dir/graph.json"
        )[0]

    def felloe_from_afar(self, name):
        with self._far_away():
            return self.felloe(name)

    def pip_download_from_afar(self, name):
        with self._far_away():
            return self.pip_download(name)

    @contextmanager
    def _far_away(self):
        near = self.url
        with delayed(self.port, LATENCY_SECONDS) as port:
            self.url = f"http://127.0.0.1:{port}/simple"
            yield
        self.url = near

    def _pip(self, *words, name):
        remove(self.folder / "peer")
        times = self._run(
            "pip", *words, "--no-cache-dir", "--disable-pip-version-check", "-r", f"{name}.txt"
        )[0]
        assert len([*self.folder.glob("peer/*.whl")]) == self._count(name)
        return times

    def _run(self, *words, cache="cache"):
        env = {"PATH": f"{self.folder}/peers/bin:/usr/bin:/bin", "FELLOE_CACHE": self.folder / cache}
        env = environment({**pip_reads(self.url), "no_proxy": "127.0.0.1,localhost", **env})
        start, before = time.monotonic(), os.times()
        done = subprocess.run(words, cwd=self.folder, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return (time.monotonic() - start, sum(os.times()[2:4]) - sum(before[2:4])), done.stdout

    def _count(self, name):
        return len((self.folder / f"{name}.txt").read_text().splitlines())

    def _forget(self, name, cache):
        root = self.folder / cache
        forget_results(root.parent)
        for path in (self.folder / "dist", self.folder / "felloe.lock", root / "indexes/uv"):
            remove(path)
        if name == "published":
            for page in self.index.glob("simple/*/index.html"):
                for link in page.read_text().split("#sha256=")[1:]:
                    remove(root / "downloads" / link[:64])

    def set_up(self, works):
        """Get all that needs a network. A folder that is kept has most of it already."""
        debian_package("nginx")
        pip = self.folder / "peers/bin/pip"
        with self._once("peers") as is_new:
            if is_new:
                os.environ["FELLOE_CACHE"] = str(self.folder / "cache")
                python = conda_prefix("python", [python_spec(PYTHON)]) / "bin/python"
                subprocess.run([python, "-m", "venv", self.folder / "peers"], check=True)
                subprocess.run([pip, "install", "-q", *PEERS], check=True)
                files.download_sdists(pip, self.index / "files")
                self._configure_fromager()
        if any(name == "published" for name, _ in works):
            with self._once("published") as is_new:
                if is_new:
                    files.download_published(pip, self.index / "files", self.folder / "published.txt")
        for name, releases in SDISTS.items():
            (self.folder / f"{name}.txt").write_text(files.lines_for(releases))
        # One release of each kind brings in the tools that all of them need.
        (self.folder / "tools.txt").write_text(files.lines_for({"crcmod": NATIVE["crcmod"]}))
        caches = {"cache", *("second/cache" for _, way in works if way == Bench.second_machine)}
        with self.serving():
            for root in caches:
                self._run(
                    *INVOKE, "build", "-r", "tools.txt", f"--python={PYTHON}", "--out=tools", cache=root
                )

    @contextmanager
    def serving(self):
        remove(self.folder / "remote")
        with nginx_cache(self.folder / "index", port=self.port), nginx_cache(self.folder / "remote") as url:
            self.remote = f"--remote-cache={url}"
            yield

    @contextmanager
    def _once(self, name):
        done = self.folder / f"{name}.done"
        yield not done.exists()
        if not done.exists():
            files.write_pages(self.index)
            done.touch()

    def _configure_fromager(self):
        """It would ask PyPI for each file, and build the wheels' projects from source too."""
        (settings := self.folder / "overrides/settings").mkdir(parents=True, exist_ok=True)
        built = {"variants": {"cpu": {"pre_built": True, "wheel_server_url": self.url}}}
        tables = {name: {"resolver_dist": {"sdist_server_url": self.url}} for name in NATIVE}
        tables |= {wheel.name.partition("-")[0].lower(): built for wheel in self.index.glob("files/*.whl")}
        for name, table in tables.items():
            (settings / f"{name.replace('-', '_')}.yaml").write_text(json.dumps(table))


# By row: its set, the two ways that are compared, and what the second is called.
ROWS = {
    "fasttext": ("fasttext", Bench.felloe_alone, Bench.pip_wheel, "pip wheel"),
    "fromager": ("native", Bench.felloe_alone, Bench.fromager, "fromager build-parallel"),
    "pip": ("native", Bench.felloe_alone, Bench.pip_and_auditwheel, "pip wheel, then auditwheel repair"),
    "remote": ("native", Bench.second_machine, Bench.felloe_alone, "a local build"),
    "pure": ("pure", Bench.felloe_alone, Bench.pip_wheel, "pip wheel, for one platform"),
    "wheelhouse": ("published", Bench.felloe_alone, Bench.pip_download, "pip download"),
    "distant": ("published", Bench.felloe_from_afar, Bench.pip_download_from_afar, "pip download"),
}


def without_network(bench, way, name):
    """Run a peer in this process's own network, which has only the index."""
    assert leave_network(), "The peers need a network namespace."
    with nginx_cache(bench.folder / "index", port=bench.port):
        return way(bench, name)


def main(bench, rows, rounds):
    works = [(ROWS[row][0], way) for row in rows for way in ROWS[row][1:3]]
    bench.set_up(works)

    @cache
    def measure(name, way, round_number):
        """Rows of one set share a round's build."""
        if way.__name__.startswith(("pip", "fromager")):
            with multiprocessing.get_context("fork").Pool(1) as pool:
                return pool.apply(without_network, [bench, way, name])
        return way(bench, name)

    with bench.serving():
        for row in rows if rounds else ():
            name, ours, theirs, against = ROWS[row]
            times = {ours: [], theirs: []}
            for number in range(rounds):
                for way in sorted(times, key=lambda way: way != Bench.felloe_alone):
                    times[way].append(measure(name, way, number))
            for column, label in enumerate((row, "  CPU")):
                medians = (statistics.median(it[column] for it in times[way]) for way in (ours, theirs))
                report(label, *medians, against)
            if row == "pip":
                pairs = [(bench.felloe_again(name)[0], bench.invoke_list(name)[0]) for _ in range(3 * rounds)]
                report("  repeated", *map(statistics.median, zip(*pairs, strict=True)), "invoke --list")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"Any of {', '.join(ROWS)}. Default: all.")
    parser.add_argument("--rounds", type=int, default=3, help="With 0, it only sets up.")
    parser.add_argument("--keep", type=Path, help="A folder that keeps the set-up for the next run.")
    arguments = parser.parse_args()
    if unknown := set(arguments.rows) - set(ROWS):
        parser.error(f"There is no row {min(unknown)}.")
    with tempfile.TemporaryDirectory() as scratch:
        main(Bench((arguments.keep or Path(scratch)).resolve()), arguments.rows or [*ROWS], arguments.rounds)
