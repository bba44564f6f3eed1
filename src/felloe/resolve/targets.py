"""Settles the Pythons and systems that a set is resolved for."""

import re
from collections.abc import Sequence
from dataclasses import replace

from felloe.errors import UsageError
from felloe.host.machine import Host
from felloe.recipe.matrix import named_platforms, named_pythons
from felloe.resolve.formats.tables import as_damage_of
from felloe.resolve.requirements import RequirementSet
from felloe.targets import SystemVersion, Target
from felloe.tools.pythons import PythonTarget
from felloe.versions import python_number


def targets_for(
    requirements: RequirementSet,
    pythons: str,
    platforms: str,
    oldest: dict[str, str],
    host: Host,
    *,
    is_here: bool,
) -> list[PythonTarget]:
    """Return them with this machine's first, since its wheels can be tested.

    `oldest` has the versions that the user gave, by their flags. Without one, a platform is taken to be
    a current machine or, if `is_here` and it is this machine's, this one as it is.
    """
    if pythons == "all":
        raise UsageError("With -r, --python cannot be 'all'.", "Name the Pythons, as in 3.13,3.14.")
    typed = {
        named_pythons(match[0])[0]: int(match[1]) for match in re.finditer(r"3\.\d+\.(\d{1,3})t?", pythons)
    }
    chosen = sorted(named_platforms(platforms, host.platform), key=lambda platform: platform != host.platform)
    found = []
    for platform in chosen:
        is_this_machine = is_here and platform == host.platform
        version = platform.resolvable_version() if is_this_machine else platform.current_version
        if platform.versioned_by.lower() in oldest:
            version = _system_version(oldest[platform.versioned_by.lower()], platform)
        for python in named_pythons(pythons or host.python):
            active = host.micro if is_this_machine and python == host.python else None
            target = PythonTarget(python, platform, version)
            micro = typed.get(python, active)
            # Only a version that was typed is the sole one to try.
            micros = [] if micro is None else [micro]
            found.append(
                _with_micro(
                    target, requirements, micros if python in typed else [*micros, *range(99, -1, -1)]
                )
            )
    return found


def _system_version(text: str, platform: Target) -> SystemVersion:
    match = re.fullmatch(r"(\d{1,2})(?:\.(\d{1,2}))?(?:\.\d+)?", text.strip())
    version = platform.system_version(int(match[1]), int(match[2] or 0)) if match else None
    if not version:
        example = ".".join(map(str, platform.current_version))
        name = platform.versioned_by
        raise UsageError(
            f"--{name.lower()} cannot be '{text}' for {platform}.",
            f"Give a version of {name} such as {example}.",
        )
    return version


def _with_micro(target: PythonTarget, requirements: RequirementSet, micros: Sequence[int]) -> PythonTarget:
    """Return the target at the first micro version that the files are for.

    A project that pins its Python has that in its lock file, or in the marker of every line of an export.
    """
    candidates = [replace(target, micro=micro) for micro in micros]
    for file in requirements.files:
        with as_damage_of(file.path):
            if not file.admits(candidates[0].full_version):
                candidates = [other for other in candidates if file.admits(other.full_version)]
        if not candidates:
            python = (
                python_number(target.python)
                if len(micros) > 1
                else f"{python_number(target.python)}.{micros[0]}"
            )
            raise UsageError(
                f"{file.path} is for Python {file.python_range()}, not {python}.",
                "Give another --python, or lock it again.",
            )
    marked = [line for line in requirements.lines if "python_full_version ==" in str(line.requirement.marker)]
    for other in candidates if marked and not requirements.lines_for(candidates[0]) else ():
        if requirements.lines_for(other):
            return other
    return candidates[0]
