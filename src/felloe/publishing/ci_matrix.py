"""Cells as the jobs of a CI service, each on a runner of its own platform."""

import json
import re
import shlex
import tomllib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from importlib import resources

from felloe.errors import UsageError
from felloe.recipe.cell import Cell, title_of
from felloe.recipe.matrix import Matrix, Skipped, cell_flags
from felloe.recipe.model import Recipe
from felloe.store.entries import digest
from felloe.system.redact import redact
from felloe.targets import Target, parse_platform

_LONGEST_NAME = 200  # GitLab refuses a job's name of more than 255 characters.


@dataclass(frozen=True)
class Service:
    """A CI service: how many jobs its matrix holds, and its runner for each platform."""

    name: str
    most_jobs: int
    runners: Mapping[Target, str]
    # The job of felloe's CI template that each platform's jobs extend, where the service has such a thing.
    templates: Mapping[Target, str]

    def with_runners(self, settings: Sequence[str]) -> "Service":
        runners = dict(self.runners)
        for setting in settings:
            platform, _, label = setting.partition("=")
            if not re.fullmatch(r"\w[\w .:/+-]*", label):
                raise UsageError(
                    f"--runner {setting} is not PLATFORM=LABEL.", "Write it as --runner macos-arm64=my-mac"
                )
            runners[parse_platform(platform)] = label
        return replace(self, runners=runners)

    def no_runner(self, platform: Target) -> str:
        return f"{self.name} hosts no {platform} runner. Name one of yours with --runner {platform}=LABEL."

    def runnable(self, matrix: Matrix) -> Matrix:
        """Return the matrix with the cells that have no runner moved to the skipped."""
        homeless = [
            Skipped(cell, self.no_runner(cell.platform))
            for cell in matrix.cells
            if cell.platform not in self.runners
        ]
        cells = tuple(cell for cell in matrix.cells if cell.platform in self.runners)
        if not cells:
            raise UsageError(homeless[0].reason)
        return Matrix(cells, (*matrix.skipped, *homeless))


def _load_service(key: str) -> Service:
    table = tomllib.loads((resources.files(__package__) / "ci_services.toml").read_text("utf-8"))[key]
    runners, templates = (
        {parse_platform(platform): value for platform, value in table.get(name, {}).items()}
        for name in ("runners", "templates")
    )
    return Service(table["name"], table["most_jobs"], runners, templates)


GITHUB, GITLAB = _load_service("github"), _load_service("gitlab")


@dataclass(frozen=True)
class RecipeJob:
    """One job of a matrix: a cell, or the cells that differ only in Python, on a runner."""

    recipe: Recipe
    cell: Cell  # Its `python` may be a list with commas.
    runner: str
    # The recipe as it was named, which may be a path.
    subject: str

    @property
    def platform(self) -> Target:
        return self.cell.platform

    @property
    def facts(self) -> dict[str, str]:
        return {"recipe": self.recipe.name, "release": self.cell.release.version, "python": self.cell.python}

    @property
    def flags(self) -> list[str]:
        # --set takes any name and value; a parameter's own flag does not, if it reads as one of felloe's.
        settings = [
            word for name, value in self.cell.parameters.items() for word in ("--set", f"{name}={value}")
        ]
        return [*settings, *cell_flags(replace(self.cell, parameters={}))]

    @property
    def name(self) -> str:
        title = title_of(self.recipe, self.cell)
        plain = "".join(char if char.isprintable() else " " for char in redact(title))[:_LONGEST_NAME]
        return title if plain == title else f"{plain} ({digest(title)[:8]})"

    @property
    def cache(self) -> str:
        """The cache's key, which is the same for the jobs that share compiled objects."""
        parts = [self.recipe.name, self.cell.release.version, str(self.cell.platform)]
        return f"{_slug('-'.join(parts))}-{digest([parts, dict(self.cell.parameters)])[:8]}"

    @property
    def id(self) -> str:
        return f"{self.cache}-py{_slug(self.cell.python)}"


@dataclass(frozen=True)
class SetJob:
    """The job that builds all that a set of requirements lacks on one platform, and then installs the set."""

    # The flags that name the set.
    words: Sequence[str]
    python: str  # It may be a list with commas.
    platform: Target
    runner: str
    subject: str = ""

    @property
    def facts(self) -> dict[str, str]:
        return {"recipe": "", "release": "", "python": self.python}

    @property
    def flags(self) -> list[str]:
        return [*self.words, "--python", self.python, "--platform", str(self.platform)]

    @property
    def name(self) -> str:
        return f"requirements, Python {self.python}, {self.platform}"

    @property
    def cache(self) -> str:
        return f"requirements-{self.platform}-{digest(self.words)[:8]}"

    @property
    def id(self) -> str:
        return f"{self.cache}-py{_slug(self.python)}"


CiJob = RecipeJob | SetJob


def _slug(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9_.-]+", "-", text)[:100]


def make_jobs(
    recipe: Recipe, cells: Sequence[Cell], service: Service, *, group: bool, subject: str = ""
) -> list[RecipeJob]:
    """Make a job for each cell. With `group`, cells that differ only in Python make one job."""
    jobs: dict[str, RecipeJob] = {}
    for cell in cells:
        job = RecipeJob(recipe, cell, service.runners[cell.platform], subject or recipe.name)
        key = job.cache if group or recipe.product == "program" else job.id
        if key in jobs:
            job = replace(job, cell=replace(cell, python=f"{jobs[key].cell.python},{cell.python}"))
        jobs[key] = job
    return list(jobs.values())


def make_set_jobs(
    words: Sequence[str], targets: Sequence[tuple[str, Target]], service: Service, *, group: bool
) -> list[SetJob]:
    """Make a job for each Python and platform. With `group`, one for each platform."""
    pythons: dict[tuple[Target, str], list[str]] = {}
    for python, platform in targets:
        pythons.setdefault((platform, "" if group else python), []).append(python)
    return [
        SetJob(words, ",".join(versions), platform, service.runners[platform])
        for (platform, _), versions in pythons.items()
    ]


def jobs_that_fit(
    make: Callable[[bool], Sequence[CiJob]], service: Service, *, group: bool
) -> Sequence[CiJob]:
    """Return jobs that the service's matrix holds. `make` is told whether to group the Pythons for that."""
    jobs = make(group or len(make(False)) > service.most_jobs)
    if len(jobs) > service.most_jobs:
        raise UsageError(
            f"This makes {len(jobs)} jobs even with the Pythons grouped, and a {service.name} matrix holds "
            f"{service.most_jobs}.",
            "Narrow it with --platform, --release or the recipe's parameters, and run the parts one by one.",
        )
    return jobs


def _subject(job: CiJob) -> str:
    return shlex.quote(job.subject) if job.subject else ""


def github_matrix(jobs: Sequence[CiJob]) -> str:
    """Return a value for `strategy.matrix`, on one line so that it can be a step's output."""
    entries = [
        {
            "name": job.name,
            "id": job.id,
            "cache": job.cache,
            "runner": job.runner,
            **job.facts,
            "platform": str(job.platform),
            "subject": _subject(job),
            "flags": shlex.join(job.flags),
        }
        for job in jobs
    ]
    # A runner obeys `##[command]` anywhere in a line of its log.
    return json.dumps({"include": entries}, separators=(",", ":")).replace("#", "\\u0023")


def gitlab_jobs(jobs: Sequence[CiJob]) -> str:
    """Return the jobs as a child pipeline. `parallel:matrix` would expand a `$`, and cannot be empty."""
    import yaml

    pipeline: dict[str, object] = {
        job.name: {
            "extends": GITLAB.templates[job.platform],
            "tags": [job.runner],
            "variables": {
                "FELLOE_SUBJECT": {"value": _subject(job), "expand": False},
                "FELLOE_CELL": {"value": shlex.join(job.flags), "expand": False},
                "FELLOE_CACHE_KEY": job.cache,
            },
        }
        for job in jobs
    }
    nothing = {"nothing to build": {"stage": "build", "script": ["echo Every wheel is published."]}}
    return yaml.safe_dump(pipeline or nothing, sort_keys=False, width=1 << 20).rstrip("\n")
