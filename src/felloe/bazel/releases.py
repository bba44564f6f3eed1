"""Bazel's official binaries, as releases.toml records them."""

import os
import tomllib
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from felloe.targets import Target
from felloe.versions import version_matches, version_order


@cache
def _catalogue() -> Mapping[str, Any]:
    return tomllib.loads(Path(__file__).with_name("releases.toml").read_text())


def _suffix(platform: Target) -> str:
    return platform.bazel_release_name


def first_release_for(platform: Target) -> str:
    return str(_catalogue()["since"].get(_suffix(platform), "0"))


def has_binary(version: str, platform: Target) -> bool:
    return version_order(version) >= version_order(first_release_for(platform))


def known_releases(platform: Target) -> list[str]:
    return [version for version in _catalogue()["sha256"] if has_binary(version, platform)]


def file_name(version: str, platform: Target) -> str:
    return f"bazel-{version}-{_suffix(platform)}"


def known_sha256(version: str, platform: Target) -> str:
    return str(_catalogue()["sha256"].get(version, {}).get(_suffix(platform), ""))


def urls(version: str, file: str) -> list[str]:
    mirror = os.environ.get("FELLOE_BAZEL_MIRROR")
    patterns = [mirror.rstrip("/") + "/{version}/{file}"] if mirror else _catalogue()["urls"]
    return [pattern.replace("{version}", version).replace("{file}", file) for pattern in patterns]


def nearest(preferred: str, accepts: str, candidates: Iterable[str]) -> str | None:
    """The preferred version, or else the newest accepted one of the closest major release."""

    def preference(version: str) -> tuple[bool, int, tuple[int, ...]]:
        order = version_order(version)
        return version == preferred, -abs(order[0] - version_order(preferred)[0]), order

    return max(
        (version for version in candidates if version_matches(version, accepts)), key=preference, default=None
    )
