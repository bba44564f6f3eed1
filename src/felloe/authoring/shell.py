"""A shell in the patched tree. Its folder is thrown away afterwards, but each change is kept or named."""

import os
import shlex
import shutil
import time
from dataclasses import dataclass, replace
from pathlib import Path

from felloe.authoring.new_patch import NewPatch
from felloe.authoring.shell_edits import Edits, read_edits
from felloe.authoring.snapshot import Snapshot
from felloe.builders.workspace import Workspace
from felloe.errors import FelloeError
from felloe.execution.executor import Executor
from felloe.host.machine import Host
from felloe.pipeline.job import Options
from felloe.pipeline.plan import Plan
from felloe.pipeline.session import Session
from felloe.pipeline.steps.provision import Provisioned, build_inputs, provision
from felloe.recipe.matrix import cell_flags
from felloe.recipe.patches import read_diff
from felloe.sources.patching import apply_patch
from felloe.system.files import remove, write_atomically
from felloe.system.report import listed
from felloe.tools.fetcher import Fetcher
from felloe.tools.git import git_for

_TERMINAL_VARIABLES = ("TERM", "TERMINFO", "COLORTERM", "NO_COLOR", "EDITOR", "VISUAL", "PAGER")


@dataclass(frozen=True)
class ShellRequest:
    """What the flags of `shell` ask for."""

    command: str | None = None
    patch: NewPatch | None = None
    resume: Path | None = None


class Shell:
    """One opening of a shell on a cell."""

    def __init__(
        self, plan: Plan, options: Options, host: Host, fetcher: Fetcher, request: ShellRequest
    ) -> None:
        # A folder of its own, so that a build neither waits for the shell nor clears its tree.
        self.session = Session(options, host, fetcher)
        self.runner = self.session.runner(plan, "shell")
        job = self.runner.job
        self.plan, self.request, self.reporter = plan, request, job.reporter
        edits = fetcher.cache.area("edits")  # Pruning leaves this area alone.
        self.kept = edits / plan.spec.name
        # Out of the shell's reach, since the git that reads these records is not confined.
        records = edits / ".snapshots" / job.work.name
        self.snapshot = Snapshot(job.work / "source", records, git_for(fetcher))

    def run(self) -> int:
        """Open the shell, keep or save its edits, and return its exit code."""
        request = self.request
        resumed = read_diff(request.resume) if request.resume else None
        with self.runner.running():
            self._recall_earlier_edits()
            ready = self.session.supplied(self._prepare)
            workspace, words = ready.workspace, self._command(ready)
            with self.plan.builder.stage.without_own_edits(workspace.tree):
                self.snapshot.take()
                if resumed:
                    apply_patch(resumed, workspace.tree, self.snapshot.git)
            try:
                with workspace.jobserver.serving():
                    code = self._executor(workspace, words).interact(
                        words, env=self._variables(workspace), cwd=workspace.tree
                    )
            except KeyboardInterrupt:
                self._report_unsaved(*self._keep_edits())
                raise
            return self._finish(code)

    def _recall_earlier_edits(self) -> None:
        """Keep the edits of a shell whose felloe was killed, and name all that are still unsaved."""
        if self.snapshot.is_taken and self.snapshot.tree.is_dir():
            self._report_left_out(*self._keep_edits())
        remove(self.snapshot.records)
        resumed = self.request.resume and self.request.resume.resolve()
        earlier = [str(path) for path in sorted(self.kept.glob("*")) if path != resumed]
        if earlier:
            lines = [
                "Earlier shells left unsaved edits. Take a patch up with --resume, or delete it:",
                *earlier,
            ]
            self.reporter.note("\n".join(lines))

    def _prepare(self) -> Provisioned:
        runner = self.runner
        runner.check_machine()
        tree = runner.tree

        def work() -> Provisioned:
            ready = provision(
                build_inputs(runner.resolve("build"), tree, runner.sources, runner.job), runner.job
            )
            try:
                ready.builder.gather_downloads(ready.workspace, for_offline=False)
            except FelloeError as error:  # This may be just what the shell is wanted for.
                log = runner.job.log.path
                self.reporter.warn(
                    f"The build's repositories are not all fetched: {error.message}\nlog: {log}"
                )
            return ready

        return runner.unkeyed_step("provision", work)

    def _command(self, ready: Provisioned) -> list[str]:
        """Return the command to run. An interactive shell is first given its prompt and a greeting."""
        if self.request.command is not None:
            return ["/bin/sh", "-c", self.request.command]
        workspace, spec, steps = ready.workspace, self.plan.spec, ready.builder.commands()
        lines = [f"The patched tree is {workspace.tree}; `exit` leaves it."]
        if steps:
            lines += ["Before packaging, a build runs:", *(f"  {shlex.join(step)}" for step in steps)]
        self.reporter.note("\n".join(lines))
        # HOME is the build's, so the user's own start-up files cannot change its PATH.
        for file, prompt in ((".bashrc", r"\W \$"), (".zshrc", "%1~ %#")):
            (workspace.folder / "home" / file).write_text(f"PS1='(felloe {spec.name}) {prompt} '\n")
        return [shutil.which(os.environ.get("SHELL", "")) or "/bin/sh"]

    @staticmethod
    def _executor(workspace: Workspace, words: list[str]) -> Executor:
        """Return an executor that is confined as the build is, since the shell runs the project's code."""
        policy = workspace.policy
        network = policy.network or not policy.sandbox
        policy = replace(policy, read=(*policy.read, Path(words[0])), network=network, notes_downloads=False)
        return replace(workspace, policy=policy).executor()

    @staticmethod
    def _variables(workspace: Workspace) -> dict[str, str]:
        terminal = {name: os.environ[name] for name in _TERMINAL_VARIABLES if name in os.environ}
        return {**terminal, **workspace.env}

    def _finish(self, code: int) -> int:
        patch, resumed = self.request.patch, self.request.resume
        edits, kept = self._keep_edits()
        if resumed and resumed.resolve().parent == self.kept and resumed.resolve() != kept:
            resumed.unlink(missing_ok=True)  # What remains of it is in the new one.
        # A shell's code is only that of its last command, but a failed --command has not done its work.
        if not patch or (code and self.request.command is not None):
            self._report_unsaved(edits, kept)
            return code
        self._report_left_out(edits, kept)
        if not edits.diff:
            raise FelloeError("There are no edits to save.", "Change the tree's files, then leave.")
        try:
            patch.save(edits.diff, self.plan.cell.release.version)
        except (FelloeError, OSError):
            self._report_unsaved(edits, kept)
            raise
        kept.unlink()
        self.reporter.note(
            f"Saved {listed(edits.files)} as {patch.path}\nand listed it in {patch.recipe_file}"
        )
        return 0

    def _keep_edits(self) -> tuple[Edits, Path]:
        """Put the edits out of harm's way, before anything is printed to a terminal that may be gone."""
        kept = self.kept / f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}.patch"
        folder, aside = self.snapshot.folder, kept.with_suffix("")
        try:
            if not self.snapshot.is_taken:
                raise FelloeError(f"{self.snapshot.records}, the record of the tree as it was, is gone.")
            with self.plan.builder.stage.without_own_edits(self.snapshot.tree):
                edits = read_edits(self.snapshot)
        except (FelloeError, OSError) as error:
            folder.mkdir(exist_ok=True)
            self.kept.mkdir(parents=True, exist_ok=True)
            shutil.move(folder, aside)
            remove(self.snapshot.records)
            raise FelloeError(
                f"Cannot tell what was edited: {error}", f"The shell's whole folder is kept in {aside}"
            ) from None
        if edits.diff:
            write_atomically(kept, edits.diff)
        for name in edits.aside:
            (aside / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(folder / name, aside / name)
        remove(self.snapshot.records)
        return edits, kept

    def _report_unsaved(self, edits: Edits, kept: Path) -> None:
        self._report_left_out(edits, kept)
        if edits.diff:
            plan, source = self.plan, self.runner.options.source
            words = ["felloe", "shell", os.path.relpath(plan.loaded.path), *cell_flags(plan.cell)]
            words += [*(["--source", str(source)] if source else []), "--resume", str(kept)]
            self.reporter.warn(
                f"Your edits to {listed(edits.files)} are not in the recipe. They are kept in {kept}",
                f"To go on with them: {shlex.join(words)}\n"
                "To make them a patch, add: --save NAME --reason TEXT",
            )

    def _report_left_out(self, edits: Edits, kept: Path) -> None:
        fix = "Make such changes in the recipe, as with build.files and build.commands."
        if edits.aside:
            self.reporter.warn(
                f"A patch cannot hold the changes to {listed(edits.aside)}. "
                f"The new versions are kept in {kept.with_suffix('')}",
                fix,
            )
        # Of these nothing remains, so each is named.
        if edits.removed:
            self.reporter.warn(f"A patch cannot hold the removal of {', '.join(edits.removed)}.", fix)
        if edits.outputs:
            self.reporter.note(f"Not kept, as the outputs of programs: {', '.join(edits.outputs)}")
