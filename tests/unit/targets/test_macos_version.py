import platform

import pytest

from felloe.targets import MACOS_X86_64


@pytest.mark.parametrize(
    ("told", "kernel", "version"),
    [
        ("10.15.7", "19.6.0", (10, 15)),
        ("10.16", "20.1.0", (11, 0)),
        ("10.16", "24.1.0", (15, 0)),
        ("15.4", "24.4.0", (15, 0)),
        ("16.0", "25.0.0", (26, 0)),
        ("26", "25.0.0", (26, 0)),
    ],
)
def test_wheels_are_chosen_for_the_true_macos_whatever_python_is_told(told, kernel, version, monkeypatch):
    monkeypatch.setattr(platform, "mac_ver", lambda: (told, ("", "", ""), "x86_64"))
    monkeypatch.setattr(platform, "release", lambda: kernel)
    assert MACOS_X86_64.resolvable_version() == version
