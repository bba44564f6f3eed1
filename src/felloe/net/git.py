"""Git sources, fetched shallowly and kept as plain archives."""

import os
import re
import tarfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from felloe.errors import MissingError
from felloe.execution.git import Git, GitFailed, names_in, only_settings
from felloe.system.files import walk_files
from felloe.system.letter_case import clash_error, folded, is_documentation
from felloe.system.redact import redact

# The user's settings that say how to reach a remote. The rest, such as filters, could change its bytes.
_FOR_REACHING = re.compile(
    r"(credential|https?|url|protocol|ssh|safe|transfer)\..*|core\.(sshcommand|gitproxy|askpass)"
    r"|fetch\.fsck.*|remote\.origin\.proxy.*"
)
_ENVIRONMENT = {
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_HTTP_LOW_SPEED_LIMIT": "100",
    "GIT_HTTP_LOW_SPEED_TIME": "60",
}


@contextmanager
def _trying_to(task: str) -> Iterator[None]:
    try:
        yield
    except GitFailed as failure:
        raise MissingError(
            redact(f"Cannot {task}:\n{failure.message}"), "Check the address and the network."
        ) from None


def remote_refs(url: str, git: Git | None = None) -> dict[str, str]:
    """The commit of each ref of a remote."""
    words = ("ls-remote", "--", url, "HEAD", "refs/tags/*", "refs/heads/*")
    with _trying_to(f"reach {url}"):
        lines = os.fsdecode((git or Git()).run(Path("/"), *words, env=_ENVIRONMENT)[0]).splitlines()
    # An annotated tag is listed twice, and the later line has its commit.
    return {ref.removesuffix("^{}"): commit for commit, _, ref in (line.partition("\t") for line in lines)}


def export(
    url: str, commit: str, tag: str, submodules: bool, scratch: Path, git: Git | None = None
) -> tuple[str, Path]:
    """Check out the tag, or without one the commit. Returns the commit found, and the tree as an archive."""
    tree, program, env = scratch / "tree", git or Git(), only_settings()
    tree.mkdir()

    def run(*words: str) -> str:
        return os.fsdecode(program.run(tree, *words, env=env)[0]).strip()

    with _trying_to(f"fetch {tag or commit} from {url}"):
        run("init", "--quiet")
        run("remote", "add", "--", "origin", url)
        env = _variables_for_reaching(program, tree, scratch / "config")
        wanted = ("--", "origin", tag or commit)
        try:
            run("fetch", "--depth=1", *wanted)
        except GitFailed:  # Dumb servers cannot be shallow, and old ones give no commit by its name.
            run("fetch", *(wanted if tag else ("--tags", "origin")))
        found = run("rev-parse", "--verify", f"{'FETCH_HEAD' if tag else commit}^{{commit}}")
        run("checkout", "--quiet", "--detach", found)
        if submodules:
            update = ("submodule", "update", "--init", "--recursive")
            try:
                run(*update, "--depth=1")
            except GitFailed:
                run(*update)
        if (tree / ".GIT").exists():  # The archive would lack what the checkout has lost.
            _refuse_twins(redact(url), tree, run)
    archive = scratch / "tree.tar"
    with tarfile.open(archive, "w") as tar:
        for name, _ in sorted(walk_files(tree, frozenset({".git"}))):
            tar.add(tree / name, f"tree/{name}", filter=anonymous)
    return found, archive


def _refuse_twins(label: str, tree: Path, run: Callable[..., str]) -> None:
    """Refuse two names that differ only in case, unless of folders, of a manual or of the same content."""

    def content(path: PurePosixPath) -> str:
        # From its own folder, so that a submodule answers for its files.
        return run("-C", str(tree / path.parent), "rev-parse", f":./{path.name}") if path in files else ""

    files = {
        PurePosixPath(name) for name in run("ls-files", "-z", "--recurse-submodules").split("\0") if name
    }
    first: dict[str, PurePosixPath] = {}
    for path in sorted({above for file in files for above in (file, *file.parents[:-1])}):
        twin = first.setdefault(folded(path), path)
        if twin != path and not is_documentation(path) and content(twin) != content(path):
            raise clash_error(label, twin, path)


def _variables_for_reaching(git: Git, tree: Path, file: Path) -> dict[str, str]:
    """Variables under which git has only the user's credentials, proxies and rewritten addresses."""
    listing = git.run(tree, "config", "--list", "--null", env={})[0]
    settings = []
    for key, has_value, value in (entry.partition("\n") for entry in names_in(listing)):
        if key == "safe.directory":  # A local remote's git is not handed the variables.
            git.run(tree, "config", "--file", file, "--add", key, value, env=only_settings())
        elif _FOR_REACHING.fullmatch(key):
            settings.append((key, value if has_value else "true"))
    return {**only_settings(settings), **_ENVIRONMENT, "GIT_CONFIG_GLOBAL": str(file)}


def anonymous(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.uid = member.gid = member.mtime = 0
    member.uname = member.gname = ""
    member.mode = 0o755 if member.mode & 0o100 else 0o644
    return member
