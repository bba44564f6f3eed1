"""Turns a command and a policy into the command line that enforces that policy."""

import json
import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

import felloe
from felloe.execution.launcher import PROXY_ADDRESS, SETTINGS
from felloe.execution.policy import DEVICES, Policy
from felloe.execution.refusals import journal_of, refuse_git

_LAUNCHER = (
    "import sys; sys.path.append(sys.argv.pop(1)); from felloe.execution.launcher.launch import main; main()"
)
# felloe's own Python may need these to start, as on a cluster.
LOADER_VARIABLES = ("LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "DYLD_FALLBACK_LIBRARY_PATH")
# A Mac's system is too spread out to list, so there it is the places of users' files that are shut.
_USERS_FOLDERS = ("/Users", "/Volumes", *(f"/private/{name}" for name in ("tmp", "var/tmp", "var/folders")))
_MAC_DEVICES = '(regex #"^/dev/(null|zero|fd/|tty|dtrace)")'
_XCRUN_CACHE = '(regex #"^/private/var/folders/[^/]+/[^/]+/T/xcrun_db")'


def launch(
    policy: Policy,
    words: Sequence[str],
    env: Mapping[str, str],
    cwd: Path,
    *,
    has_namespaces: bool,
    joins: int = 0,
    is_interactive: bool = False,
) -> tuple[list[str], dict[str, str]]:
    """Return the words and the variables that run a command under a policy."""
    if not policy.sandbox and policy.network:
        return [*words], {**env}
    variables = {**env}
    if policy.sandbox:
        variables.setdefault("GIT_CONFIG_NOSYSTEM", "1")  # git stops at a file that it may not read.
    notes_downloads = policy.notes_downloads and not policy.network
    if notes_downloads:
        variables = refuse_git(
            policy, {k: v for k, v in variables.items() if not k.lower().endswith("_proxy")}
        )
    read, write = [*map(str, policy.readable)], [*map(str, policy.writable)]
    (write if policy.sandbox == "landlock" else read).extend(DEVICES)
    if policy.sandbox == "sandbox-exec":
        words = [*_sandbox_exec(policy, has_proxy=notes_downloads), *words]
    settings = {
        "sandbox": policy.sandbox,
        "read": read,
        "write": write,
        "network": policy.network,
        "servers": () if policy.network else policy.servers,
        "journal": str(journal_of(policy)) if notes_downloads else "",
        "has_namespaces": has_namespaces,
        "joins": joins,
        "is_interactive": is_interactive,
        "cwd": str(cwd.absolute()),
        "env": variables,
    }
    own = {name: os.environ[name] for name in LOADER_VARIABLES if name in os.environ}
    launcher = [
        sys.executable,
        "-I",
        "-S",
        "-X",
        "utf8",
        "-c",
        _LAUNCHER,
        str(Path(felloe.__file__).parents[1]),
    ]
    return [*launcher, *words], {**own, SETTINGS: json.dumps(settings)}


def _sandbox_exec(policy: Policy, *, has_proxy: bool) -> list[str]:
    """The words that precede a command on a Mac. Paths are parameters, so none is read as a rule."""
    paths: list[str] = []

    def below(folders: Sequence[Path]) -> str:
        first = len(paths)
        paths.extend(os.path.realpath(folder) for folder in folders)
        return " ".join(f'(subpath (param "P{number}"))' for number in range(first, len(paths)))

    hidden = [*map(Path, _USERS_FOLDERS), *(path for path in policy.hidden if path != path.parent)]
    rules = [
        "(version 1) (allow default) (deny appleevent-send) (deny lsopen)",
        f"(deny file-read-data {below(hidden)})",
        f"(allow file-read-data {below([*policy.read, *policy.writable])} {_XCRUN_CACHE})",
        "(deny file-write*)",
        f"(allow file-write* {below(policy.writable)} {_XCRUN_CACHE} {_MAC_DEVICES})",
    ]
    if not policy.network:
        rules += ["(deny network*)", f"(allow network* {below([policy.folder])})"]
        rules += [f'(allow network-outbound (remote ip "localhost:{port:d}"))' for _, port in policy.servers]
    if has_proxy:
        rules.append('(allow network-outbound (remote ip (param "PROXY")))')
    parameters = [*(f"P{number}={path}" for number, path in enumerate(paths)), *([PROXY_ADDRESS] * has_proxy)]
    return ["sandbox-exec", *(word for text in parameters for word in ("-D", text)), "-p", "\n".join(rules)]
