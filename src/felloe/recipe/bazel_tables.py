"""A recipe's [bazel] table. Its wording is in bazel_tables.toml."""

from typing import Annotated, Literal

from msgspec import Meta, field

from felloe.recipe.common_tables import Condition, Location, Name, PatchUse, Table

ModuleName = Annotated[str, Meta(pattern=r"^[a-z]([a-z0-9_.-]*[a-z0-9])?$")]


class Repository(Table, frozen=True, kw_only=True):
    """Replaces an external repository with a pinned source, a folder or the given files, or patches it."""

    when: Condition = Condition()
    source: tuple[Location, ...] = ()
    path: str = ""
    build_file: str = ""
    files: dict[str, str] = field(default_factory=dict)
    patches: tuple[PatchUse, ...] = ()

    def __post_init__(self) -> None:
        if self.source and self.path:
            raise ValueError("give source or path, not both")


class Module(Repository, frozen=True, kw_only=True):
    """Replaces or patches a module of a Bzlmod build, and its repository in a WORKSPACE build."""

    repo_name: Annotated[str, Meta(pattern=r"^([A-Za-z][A-Za-z0-9_.-]*)?$")] = ""


class Mirror(Table, frozen=True, kw_only=True):
    """More addresses for an archive that Bazel asks for by this hash."""

    sha256: str
    urls: Annotated[tuple[str, ...], Meta(min_length=1)]


class Bazel(Table, frozen=True, kw_only=True):
    """Which Bazel runs, under what configuration, on which targets."""

    version: str
    accepts: str = ""
    mode: Literal["bzlmod", "workspace"] | None = None
    bazelrc: str = ""
    flags: tuple[str, ...] = ()
    workspace_rc: bool = True
    targets: tuple[str, ...] = ()
    downloads: bool = True
    fetch: tuple[str, ...] = ()
    stubs: tuple[Literal["platforms", "rules_cc", "rules_java", "rules_python"], ...] = ()
    registries: tuple[str, ...] = ()
    modules: dict[ModuleName, Module] = field(default_factory=dict)
    repositories: dict[Name, Repository] = field(default_factory=dict)
    mirrors: tuple[Mirror, ...] = ()

    def __post_init__(self) -> None:
        if self.downloads and not (self.targets or self.fetch):
            raise ValueError(
                "name the targets whose downloads are needed in `fetch`, or set downloads = false"
            )
