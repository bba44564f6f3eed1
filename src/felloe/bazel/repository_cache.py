"""Bazel's repository cache, in which it looks for any file whose hash it knows."""

from pathlib import Path

from felloe.system.files import sha256_of
from felloe.tools.fetcher import Fetcher


def place_in(repository_cache: Path, sha256: str) -> Path:
    return repository_cache / "content_addressable" / "sha256" / sha256 / "file"


def cached(fetcher: Fetcher, sha256: str) -> Path:
    return place_in(fetcher.cache.area("bazel") / "repositories", sha256)


def is_cached(fetcher: Fetcher, sha256: str) -> bool:
    return cached(fetcher, sha256).exists() and sha256_of(cached(fetcher, sha256)) == sha256
