"""How many published releases give a working wheel with no recipe. Run it as `./invoke bench reach`.

Each row of a table has requirements, and a line of Python that uses them. They are built for Python 3.13 and
installed in a new environment, where the line runs in the sandbox.
"""

import argparse
import csv
import json
import os
import subprocess
import tempfile
import time
from collections import Counter
from pathlib import Path

from felloe.execution.executor import Executor
from felloe.execution.logs import CommandFailed
from felloe.host.machine import detect_host
from felloe.pipeline.job import Job
from felloe.recipe.lookup import available_recipes
from felloe.recipe.model import Sandbox
from felloe.system.files import remove
from felloe.tools import pythons, uv
from felloe.tools.fetcher import Fetcher
from tests.support.cli import FELLOE

PYTHON = "3.13"
TABLE = Path(__file__).with_name("reach.tsv")


def build(requirements, folder):
    """The command's JSON. Its messages stay in the folder."""
    words = [word for line in requirements.split() for word in ("--package", line)]
    command = [*FELLOE, "build", *words, "--python", PYTHON, "--wheelhouse", "--json"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    (folder / "messages.txt").write_text(done.stderr)
    return done.returncode, json.loads(done.stdout or "{}")


def use(line, wheels):
    """Run a line in a new environment, with no network and none of this machine's variables."""
    fetcher = Fetcher.standalone()
    job = Job.start(f"reach-{os.getpid()}", detect_host(), fetcher, 1)
    base = fetcher.conda_install("python", fetcher.conda_pins([pythons.python_spec(PYTHON)]))
    try:
        env = job.environment(job.work / "env" / "bin")
        python = uv.create_environment(job.work / "env", base / "bin" / "python", env, job.log)
        policy = job.policy(Sandbox()).reading(*fetcher.tools, *wheels)
        uv.install(
            {path.name: path for path in wheels}, python, Executor(job.log, policy), env, fetcher.cache
        )
        Executor(job.log, policy).run([python, "-c", line], env=env, cwd=job.work / "tmp", timeout=120)
    except CommandFailed as failure:
        return next((text for text in reversed(failure.tail) if text.strip()), failure.message)
    finally:
        remove(job.work)
    return ""


def try_row(row, folder):
    """How it ended, and what there is to say of that."""
    code, report = build(row["requirements"], folder)
    if code:
        failure = next(iter(report.get("failures", ())), report)
        causes = [cause["id"] for cause in failure.get("causes", ())[:1]]
        return "failed", " ".join([*causes, *str(failure.get("message", "")).splitlines()[:1]])
    if problem := use(row["use"], sorted((folder / "dist").resolve().glob("*.whl"))):
        return "unusable", problem
    artifacts = report["artifacts"]
    kinds = [remedy["kind"] for artifact in artifacts for remedy in artifact["remedies"]]
    attempts = max((artifact["attempts"] for artifact in artifacts), default=0)
    # A draft has no patch, and a bundled recipe of that name may have been passed over for one.
    manifests = [json.loads(Path(artifact["manifest"]).read_text()) for artifact in artifacts]
    by_recipe = any(is_of_bundled_recipe(manifest) for manifest in manifests)
    return "recipe" if by_recipe else "general", f"attempts: {attempts}; {', '.join(kinds) or 'no remedy'}"


def is_of_bundled_recipe(manifest):
    """A draft's test asks for the distribution's version, and no bundled recipe's does."""
    is_draft = any("importlib.metadata.version" in " ".join(words) for words in manifest["tests"]["commands"])
    return manifest["recipe"] in available_recipes() and not is_draft


def main(rows, folder):
    results = Counter()
    for row in rows:
        work = folder / row["requirements"].split()[0]
        remove(work)
        work.mkdir(parents=True)
        start = time.monotonic()
        result, detail = try_row(row, work)
        results[result] += 1
        print(
            f"{row['requirements']:36} {result:9} {time.monotonic() - start:4.0f} s  {detail[:160]}",
            flush=True,
        )
    working = results["general"] + results["recipe"]
    print(f"{working} of {len(rows)} work, {results['general']} by general means alone")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="Only the rows that begin with one of these.")
    parser.add_argument("--table", type=Path, default=TABLE, help="It has the columns requirements and use.")
    parser.add_argument("--keep", type=Path, help="A folder for the wheels and messages of each row.")
    arguments = parser.parse_args()
    with arguments.table.open(newline="") as file:
        table = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    starts = tuple(name.lower() for name in arguments.names) or ""
    with tempfile.TemporaryDirectory() as scratch:
        main(
            [row for row in table if row["requirements"].lower().startswith(starts)],
            arguments.keep or Path(scratch),
        )
