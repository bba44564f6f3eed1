"""Rust in a build: the supplied cargo and rustc, offline, with felloe's linker and C compiler."""

import os
import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Self

from felloe.builders.language import Language
from felloe.builders.workspace import Workspace
from felloe.errors import UsageError
from felloe.recipe.cell import BuildTarget
from felloe.recipe.model import Recipe
from felloe.rust import pyo3, settings
from felloe.rust.contents import origins_of, rename_folders_in_sboms
from felloe.rust.crates import Crates, folder_name
from felloe.rust.download import SEARCH_LIMIT
from felloe.rust.lock import LOCK_NAME, Crate
from felloe.rust.project import RustProject, requires_rust
from felloe.store.code import all_code
from felloe.store.entries import digest
from felloe.system.files import walk_files, write_atomically, write_script
from felloe.toolchains.base import Toolchain
from felloe.toolchains.choice import host_toolchain, rust_toolchain, target_toolchain
from felloe.toolchains.drivers import Drivers
from felloe.toolchains.rust import RustToolchain
from felloe.tools.needs import Need, Role
from felloe.tools.scripts import script_text
from felloe.versions import is_free_threaded, version_order
from felloe.wheels.repair.origins import Origin

# What may differ between the cells that share compiled crates. Cargo sees for itself what depends on these.
_NOT_SHARED = (Role.PYTHON, Role.PYTHON_HEADERS, Role.BUILD_PACKAGES, Role.CRATES)
_PYO3_CONFIG = "rust/pyo3-config.txt"
_C_PROGRAMS = {"CC": "cc", "CXX": "c++", "AR": "ar", "RANLIB": "ranlib"}


@dataclass(frozen=True)
class Rust(Language):
    """The Rust of one build."""

    NAME = "rust"
    toolchain: RustToolchain
    target: BuildTarget
    # What compiles C and links. None where the recipe has its own, or asks for the system's.
    c_toolchain: Toolchain | None
    # In a cross build: the same for build scripts and macros, which run here.
    host_c_toolchain: Toolchain | None
    recipe: str = field(compare=False)
    # A digest of the recipe's settings that shape what is compiled, and that Cargo may not notice.
    recipe_settings: str = field(compare=False)
    # None until the source has been read.
    project: RustProject | None = field(compare=False)

    @classmethod
    def is_used(cls, spec: Recipe, tree: Path | None) -> bool:
        if _has_own_rust(spec):
            return False
        return requires_rust(spec.build.requires) or bool(tree and RustProject(tree).is_compiled())

    @classmethod
    def of(cls, spec: Recipe, target: BuildTarget, tree: Path | None) -> Self:
        project = RustProject(tree) if tree else None
        has_own_compiler = "CC" in spec.build.env or (spec.compiler.native == "system" and not target.cross)
        rust = cls(
            toolchain=rust_toolchain(target, spec.compiler, project.oldest_rust() if project else ""),
            target=target,
            c_toolchain=None if has_own_compiler else target_toolchain(target, spec.compiler),
            host_c_toolchain=host_toolchain(target, spec.compiler) if target.cross else None,
            recipe=spec.name,
            recipe_settings=digest([spec.compiler, spec.build.env, spec.repair.keep_debug]),
            project=project,
        )
        rust._require_pyo3_to_fit(pyo3.pyo3_among(rust._own_crates))
        return rust

    def needs(self) -> list[Need]:
        for_host = self.host_c_toolchain.needs() if self.host_c_toolchain else []
        return [*self.toolchain.needs(), *for_host, *([self._fetched] if self._fetched else [])]

    def caches(self, workspace: Workspace) -> list[Path]:
        return [self._build_folder(workspace)] if self.c_toolchain else []

    def nominal_folders(self, workspace: Workspace) -> Mapping[Path, str]:
        folders = {workspace.folder: "/build", **dict.fromkeys(self.caches(workspace), "/cargo")}
        return folders | dict.fromkeys(self._crate_folders(workspace), "/crates")

    def variables(self, workspace: Workspace) -> dict[str, str]:
        platform, host = self.target.platform, self.target.host
        env = {
            "PATH": f"{workspace.folder / 'rust' / 'bin'}:{workspace.env['PATH']}",
            "CARGO_HOME": str(workspace.folder / "tmp" / "cargo"),
            "CARGO_NET_OFFLINE": "false" if workspace.online else "true",
            "CARGO_BUILD_JOBS": str(workspace.jobs),
            "CARGO_INCREMENTAL": "0",
            "RUSTC_WRAPPER": "",  # A project's settings may name one that only its authors have.
            "MATURIN_NO_INSTALL_RUST": "1",
            SEARCH_LIMIT: str(workspace.folder),
        }
        if self.c_toolchain:
            # By name and not by path, which would differ in each cell, and so compile a -sys crate again.
            env |= {_for_triple(name, platform.rust_triple): word for name, word in _C_PROGRAMS.items()}
        if self.target.cross:
            folder = _host_drivers(workspace).folder
            env |= {_for_triple(name, host.rust_triple): f"{folder}/{it}" for name, it in _C_PROGRAMS.items()}
            env |= {
                "CARGO_BUILD_TARGET": platform.rust_triple,
                **self._python_variables(workspace),
                "PKG_CONFIG_ALLOW_CROSS": "1",
            }
        return env

    def _python_variables(self, workspace: Workspace) -> dict[str, str]:
        """Return what tells PyO3 and maturin of a Python that cannot be run."""
        binding, python = pyo3.pyo3_among(self._crates(workspace)), self.target.python
        may_use_abi3 = self.project and self.project.may_use_abi3() and not is_free_threaded(python)
        if may_use_abi3 and binding and not pyo3.applies_features_to_config(binding):
            return {"PYO3_CROSS_PYTHON_VERSION": python, "MATURIN_PEP517_ARGS": f"-i python{python}"}
        return {"PYO3_CONFIG_FILE": str(workspace.folder / _PYO3_CONFIG)}

    def prepare(self, workspace: Workspace) -> None:
        binding = pyo3.pyo3_among(self._crates(workspace))
        source = self._folder_of(binding, workspace) if binding else None
        self._require_pyo3_to_fit(binding, source)
        if self.host_c_toolchain:
            drivers = _host_drivers(workspace)
            self.host_c_toolchain.write(drivers.root, workspace.needs, workspace.fetcher)
            drivers.write(self.host_c_toolchain, workspace.base_python)
            write_atomically(workspace.folder / _PYO3_CONFIG, pyo3.config_for(self.target))
        workspace.fetcher.tools.update(self._vendored.values())
        old_pyo3 = pyo3.why_too_old(binding, self.target.python, source) if binding else ""
        self._write_programs(workspace, old_pyo3)
        if self._fetched and self.project:
            for folder, lock in self._fetched.locks(workspace.fetcher).items():
                if lock != self.project.lock(folder):
                    write_atomically(workspace.tree / folder / LOCK_NAME, lock.text())

    @contextmanager
    def building(self, workspace: Workspace) -> Iterator[Workspace]:
        """Have Cargo keep its compiled crates for the project's next build. A shell leaves none there."""
        if not self.c_toolchain:
            yield workspace
            return
        folder, fetcher = self._build_folder(workspace), workspace.fetcher
        with fetcher.cache.lock("work", folder.name, f"the crates of {self.recipe}", fetcher.reporter.note):
            # Cargo judges the project's own crates by their dates, which say nothing of another tree's.
            for name, _ in walk_files(workspace.tree):
                if name.endswith(".rs"):
                    os.utime(workspace.tree / name, follow_symlinks=False)
            yield replace(workspace, env={**workspace.env, "CARGO_BUILD_BUILD_DIR": str(folder)})

    def finish(self, wheel: Path, workspace: Workspace) -> None:
        rename_folders_in_sboms(wheel, self.nominal_folders(workspace))

    def linked_packages(self, workspace: Workspace) -> list[Origin]:
        linked, folders = set(workspace.drivers.noted("crate")), self._crate_folders(workspace)
        vendored = (crate for folder in folders for crate in sorted(folder.iterdir()) if str(crate) in linked)
        crates = origins_of(vendored, self._crates(workspace))
        return [*super().linked_packages(workspace), *crates] if linked else []

    @cached_property
    def _vendored(self) -> dict[str, Path]:
        """The source's own folders of crates. They are read in the store, where each cell has one path."""
        return self.project.vendored_sources() if self.project else {}

    @cached_property
    def _fetched(self) -> Crates | None:
        if not self.project or self._vendored or not self.project.workspaces:
            return None
        return Crates(name=Role.CRATES, recipe=self.recipe, project=self.project, toolchain=self.toolchain)

    @cached_property
    def _own_crates(self) -> list[Crate]:
        """Those that the source's own locks list."""
        locks = map(self.project.lock, self.project.workspaces) if self.project else ()
        return [crate for lock in locks if lock for crate in lock.crates]

    def _crates(self, workspace: Workspace) -> list[Crate]:
        return self._fetched.crates(workspace.fetcher) if self._fetched else self._own_crates

    def _installed(self, workspace: Workspace) -> Path | None:
        return workspace.needs.optional_folder(Role.CRATES, workspace.fetcher)

    def _crate_folders(self, workspace: Workspace) -> list[Path]:
        installed = self._installed(workspace)
        return sorted(installed.iterdir()) if installed else sorted(self._vendored.values())

    def _folder_of(self, crate: Crate, workspace: Workspace) -> Path | None:
        if installed := self._installed(workspace):
            return installed / folder_name(crate) / crate.label
        places = (folder / name for folder in self._vendored.values() for name in (crate.label, crate.name))
        return next(filter(Path.is_dir, places), None)

    def _build_folder(self, workspace: Workspace) -> Path:
        """Each project has its own, so that none can plant crates for another."""
        assert self.c_toolchain
        tools = {role: pins for role, pins in workspace.needs.pins.items() if role not in _NOT_SHARED}
        crates = self._crates(workspace)
        binding = pyo3.pyo3_among(crates)
        # These do not tell Cargo that they depend on the interpreter.
        is_tied = any(crate.name == "python3-sys" for crate in crates) or (
            binding and version_order(binding.version) < (0, 17)
        )
        inputs = [self.recipe, self.recipe_settings, self.target.platform, tools, all_code()]
        inputs += [dict(self.c_toolchain.commands().programs), self.target.python if is_tied else ""]
        return workspace.fetcher.cache.area("work") / f"{self.recipe}-crates-{digest(inputs)[:10]}"

    def _require_pyo3_to_fit(self, binding: Crate | None, source: Path | None = None) -> None:
        """An old PyO3 can serve a newer Python through the stable ABI. `rustc` checks that it then does."""
        python = self.target.python
        reason = pyo3.why_too_old(binding, python, source) if binding else ""
        if not (reason and self.project and self.project.may_use_pyo3()):
            return
        if is_free_threaded(python) or not self.project.may_use_abi3():
            raise pyo3.refusal(reason, python)

    def _write_programs(self, workspace: Workspace, old_pyo3: str) -> None:
        root, installed = workspace.folder / "rust", self._installed(workspace)
        programs = workspace.needs.folder(Role.RUST, workspace.fetcher) / "bin"
        tables = settings.for_vendored(self._vendored)
        if installed and self.project:
            tables = settings.for_fetched(self._crates(workspace), installed, self.project.registry_names())
        # In its home for a cargo that a build script starts, and named again to outrank the project's.
        config = Path(workspace.env["CARGO_HOME"], "config.toml")
        write_atomically(config, settings.as_toml(tables))
        compiler = workspace.env.get("CC", "")
        text = script_text(
            "rustc",
            rustc=str(programs / "rustc"),
            linker="" if " " in compiler else compiler,
            host_linker=str(_host_drivers(workspace).folder / "cc"),
            is_cross=self.target.cross,
            nominal_folders={str(real): name for real, name in self.nominal_folders(workspace).items()},
            tree=str(workspace.tree),
            journal=str(workspace.drivers.journal),
            old_pyo3=old_pyo3,
        )
        write_script(root / "rustc.py", text)
        commands: dict[str, list[str | Path]] = {
            "cargo": [programs / "cargo", f"--config={config}"],
            "rustc": [workspace.base_python, "-I", "-S", root / "rustc.py"],
            **{name: [programs / name] for name in ("rustdoc", "rustfmt")},
        }
        for name, words in commands.items():
            write_script(root / "bin" / name, f'#!/bin/sh\nexec {shlex.join(map(str, words))} "$@"\n')


def refuse_own_rust_across(spec: Recipe, target: BuildTarget) -> None:
    """A recipe's own Rust would compile for this machine, which only the finished wheel would show."""
    is_aimed = "CARGO_BUILD_TARGET" in spec.build.env or spec.compiler.languages is not None
    if target.cross and _has_own_rust(spec) and requires_rust(spec.build.requires) and not is_aimed:
        raise UsageError(
            f"The recipe's own Rust cannot compile for {target.platform}.",
            "Remove rust from tools.conda, and felloe supplies one that can.",
        )


def _has_own_rust(spec: Recipe) -> bool:
    """Such a recipe also sees to its crates."""
    return any(re.match(r"rust(?![\w-])", package) for package in spec.tools.conda)


def _host_drivers(workspace: Workspace) -> Drivers:
    return Drivers(workspace.folder / "host-toolchain", workspace.folder / "tmp" / "host-drivers.log")


def _for_triple(variable: str, triple: str) -> str:
    """Return the name by which the cc crate looks for a program for one target."""
    return f"{variable}_{triple.replace('-', '_')}"
