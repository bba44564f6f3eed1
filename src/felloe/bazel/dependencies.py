"""What a recipe says of external repositories and modules, as one list."""

from dataclasses import dataclass, field, replace

import msgspec

from felloe.recipe.bazel_tables import Bazel, Module, Repository
from felloe.recipe.patches import Patch, load_patches
from felloe.recipe.rendering import Renderer

_CONTENT = ("source", "path", "build_file", "files")


@dataclass(frozen=True)
class ExternalDependency:
    """An entry of `stubs`, `modules` or `repositories`, or those of them that have one repository's name."""

    name: str
    key: str = field(compare=False)
    # Under Bzlmod, the module that it stands for, if it is known to be one.
    module: str = ""
    # Whether the project is to see it under `name`, even without declaring it.
    is_repository: bool = False
    is_stub: bool = False
    # None for one that is only patched, even in a cell that none of its patches is for.
    content: Repository | None = None
    patches: tuple[Patch, ...] = ()

    @property
    def is_replaced(self) -> bool:
        return self.is_stub or self.content is not None


def dependencies_of(settings: Bazel, renderer: Renderer) -> dict[str, ExternalDependency]:
    """By name. A module goes over a stub, and a repository over a module, key by key."""
    written = renderer.loaded.recipe.bazel
    assert written
    found: dict[str, ExternalDependency] = {
        name: ExternalDependency(name, "bazel.stubs", module=name, is_stub=True) for name in settings.stubs
    }
    for section in ("modules", "repositories"):
        for own_name, table in getattr(settings, section).items():
            key = f"bazel.{section}.{own_name}"
            name = (table.repo_name or own_name) if isinstance(table, Module) else own_name
            earlier = found.get(name) or ExternalDependency(name, key)
            has_patches = bool(getattr(written, section).get(own_name, table).patches)
            if not has_patches or any(getattr(table, part) for part in _CONTENT):
                is_stub = earlier.is_stub and not (table.source or table.path)
                earlier = replace(earlier, key=key, is_stub=is_stub, content=_over(earlier.content, table))
            patches = load_patches(renderer.loaded, table.patches, f"{key}.patches", renderer.cell)
            if patches and not (earlier.is_replaced or settings.fetch or settings.targets):
                problem = "felloe cannot have Bazel fetch this repository, as it knows of no target."
                raise renderer.loaded.error(
                    f"{key}.patches", problem, "Name one that uses it in bazel.fetch."
                )
            found[name] = replace(
                earlier,
                module=own_name if isinstance(table, Module) else earlier.module,
                is_repository=not isinstance(table, Module),
                patches=(
                    *earlier.patches,
                    *(replace(patch, name=f"@{name}:{patch.name}") for patch in patches),
                ),
            )
    return found


def _over(earlier: Repository | None, table: Repository) -> Repository:
    own = Repository(**{part: getattr(table, part) for part in _CONTENT})
    if not earlier:
        return own
    origin = own if own.source or own.path else earlier
    return msgspec.structs.replace(
        origin, build_file=own.build_file or earlier.build_file, files=earlier.files | own.files
    )
