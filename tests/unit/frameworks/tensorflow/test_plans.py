"""What `--tf` selects and refuses. Nothing here downloads a file."""

import os
import socket
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from felloe.frameworks.tensorflow.catalogue import has_official_text
from tests.support.cli import felloe
from tests.support.tensorflow import MINORS, plan, plans

DATA = Path(__file__).with_name("data")

MACHINES = {
    "linux-x86_64": {"platform_system": "Linux", "platform_machine": "x86_64"},
    "linux-aarch64": {"platform_system": "Linux", "platform_machine": "aarch64"},
    "macos-arm64": {"platform_system": "Darwin", "platform_machine": "arm64"},
    "macos-x86_64": {"platform_system": "Darwin", "platform_machine": "x86_64"},
}


@pytest.mark.parametrize("platform", MACHINES)
def test_the_native_plan_for_2_8_is_its_snapshot(platform):
    """FELLOE_UPDATE_SNAPSHOTS=1 writes them anew."""
    planned = plan("2.8", platform, native="always")
    spec = planned.spec
    sections = {
        planned.title: planned.notices,
        "source": [spec.source[0].url, spec.source[0].sha256],
        "patches": [f"{patch.name}: {edit.files}" for patch in planned.patches for edit in patch.edits],
        "bazel": [f"{spec.bazel.version} ({spec.bazel.accepts})", *spec.bazel.targets],
        "build requires": planned.requires,
        "test requires": spec.test.requires,
        "wheel requires": [line for lines in spec.repair.requires.values() for line in lines],
        "bazelrc": [
            line for line in planned.builder.stage.configuration().splitlines() if line[:1] not in "#"
        ],
    }
    text = "".join(f"{key}\n" + "".join(f"  {line}\n" for line in lines) for key, lines in sections.items())

    snapshot = DATA / "plans" / f"2.8-{platform}.txt"
    if os.environ.get("FELLOE_UPDATE_SNAPSHOTS"):
        snapshot.write_text(text)
    assert text == snapshot.read_text()


@pytest.mark.parametrize(
    ("tf", "release", "bazel", "standard"),
    [
        ("2.6", "2.6.0", "4.2.2", 14),
        ("2.8", "2.8.2", "4.2.2", 14),
        ("2.8.0", "2.8.2", "4.2.2", 14),
        ("2.9", "2.9.0", "5.4.1", 14),
        ("2.10", "2.10.0", "5.4.1", 17),
        ("2.13", "2.13.0", "5.4.1", 17),
        ("2.14", "2.14.0", "6.5.0", 17),
        ("2.16", "2.16.1", "6.5.0", 17),
    ],
)
def test_tf_selects_the_release_bazel_and_standard(tf, release, bazel, standard):
    planned = plan(tf)

    assert (planned.cell.release.version, planned.spec.bazel.version) == (release, bazel)
    assert f"--cxxopt=-std=c++{standard} " in planned.builder.stage.configuration()
    assert ("blacklisted_protos" in planned.builder.stage.configuration()) == bazel.startswith("4.")


@pytest.mark.parametrize(
    ("tf", "platform", "requirement", "abi"),
    [
        ("2.8", "linux-x86_64", "tensorflow-cpu==2.8.*", "0"),
        ("2.8.0", "linux-x86_64", "tensorflow-cpu==2.8.0", "0"),
        ("2.9", "linux-x86_64", "tensorflow-cpu==2.9.*", "1"),
        ("2.9", "linux-aarch64", "tensorflow-aarch64==2.9.*", "0"),
        ("2.11", "linux-aarch64", "tensorflow-cpu-aws==2.11.*", "0"),
        ("2.12", "linux-aarch64", "tensorflow-cpu-aws==2.12.*", "1"),
        ("2.16", "linux-aarch64", "tensorflow==2.16.*", "1"),
        ("2.8", "macos-x86_64", "tensorflow==2.8.*", None),
        ("2.14", "macos-arm64", "tensorflow-macos==2.14.*", None),
        ("2.15.0", "macos-arm64", "tensorflow-macos==2.15.0", None),
        ("2.15", "macos-arm64", "tensorflow==2.15.*", None),
    ],
)
def test_each_platform_gets_the_distribution_that_holds_tensorflow(tf, platform, requirement, abi):
    planned = plan(tf, platform)

    assert planned.requires[0] == requirement
    flags = [word for word in planned.builder.stage.configuration().split() if "CXX11_ABI" in word]
    assert flags == ([f"--copt=-D_GLIBCXX_USE_CXX11_ABI={abi}"] if abi else [])


@pytest.mark.parametrize("tf", MINORS)
def test_a_wheel_requires_the_one_tensorflow_that_it_was_built_for(tf):
    cells = plans(tf, "all")
    assert all(cell.spec.repair.requires == cells[0].spec.repair.requires for cell in cells)

    for cell in cells:
        machine, built_for = MACHINES[str(cell.cell.platform)], Requirement(cell.requires[0]).name
        (applying,) = [
            requirement
            for requirement in map(Requirement, cell.spec.repair.requires["tensorflow"])
            if requirement.name.startswith("tensorflow") and requirement.name != "tensorflow-estimator"
            if not requirement.marker or requirement.marker.evaluate(machine)
        ]
        assert applying.name == ("tensorflow" if built_for == "tensorflow-cpu" else built_for)
        assert list(applying.specifier.filter(f"{minor}.0" for minor in [*MINORS, "2.17"])) == [f"{tf}.0"]


@pytest.mark.parametrize(
    ("tf", "platform", "python", "official"),
    [
        ("2.8", "linux-x86_64", "3.9", True),
        ("2.8", "macos-x86_64", "3.10", True),
        ("2.13", "linux-x86_64", "3.11", False),
        ("2.8", "linux-aarch64", "3.9", False),
        ("2.8", "macos-arm64", "3.9", False),
    ],
)
def test_says_where_an_official_wheel_exists(tf, platform, python, official):
    notices = plan(tf, platform, python, native="always").notices
    assert ["official wheel" in notice for notice in notices] == [True] * official


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ("--tf 2.8 --python 3.10 --platform macos-arm64", "--tf 2.8 --python 3.9 --platform macos-arm64"),
        ("--tf 2.6 --platform linux-aarch64", "--tf 2.7 --python 3.9 --platform linux-aarch64"),
        ("--tf 2.8.4 --platform macos-arm64", "only 2.8.0"),
        ("--tf 2.11.1 --python 3.9 --platform linux-aarch64", "only 2.11.0"),
        ("--tf 2.13.1 --python 3.8 --platform macos-arm64", "only 2.13.0"),
        ("--tf 2.1", "no release for --tf 2.1."),
        ("--tf 2.17 --python 3.11 --platform macos-arm64", "pip install tensorflow-text==2.17.0"),
        ("--tf 2.17 --python 3.12 --platform macos-arm64", "only for Python 3.9 to 3.11"),
        ("--tf 2.17 --python 3.11 --platform linux-aarch64", "build for --tf 2.16"),
        ("--tf 2.18", "pip install 'tensorflow-text==2.18.*'"),
        ("", "Choose from: 2.6, 2.7, 2.8, 2.9, 2.10,"),
    ],
)
def test_what_cannot_exist_is_refused_with_what_can(flags, said, tmp_path):
    result = felloe("build", "tensorflow-text", *flags.split(), code=2, env={"FELLOE_CACHE": tmp_path / "c"})

    assert said in result.err
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("python", "official"), [("3.11", True), ("3.12", False)])
def test_doctor_knows_that_2_17_has_no_wheel_for_python_3_12(python, official):
    assert has_official_text("2.17", "macos-arm64", python) == official


@pytest.mark.parametrize(("active", "chosen"), [("3.8", "3.8"), ("3.12", "3.10")])
def test_follows_the_active_environment(active, chosen, tmp_path):
    (tmp_path / f"lib/python{active}/site-packages/tensorflow_macos-2.10.0.dist-info").mkdir(parents=True)

    result = felloe(
        "plan", "tensorflow-text", "--platform=macos-arm64", "--json", env={"VIRTUAL_ENV": tmp_path}
    )

    (cell,) = result.json["cells"]
    assert (cell["release"], cell["python"]) == ("2.10.0", chosen)
    assert cell["requires"][0] == "tensorflow-macos==2.10.0"


def test_without_github_it_stops_before_any_download(tmp_path):
    with socket.socket() as closed:  # Bound, so that nothing else can listen there.
        closed.bind(("127.0.0.1", 0))
        proxy = f"http://127.0.0.1:{closed.getsockname()[1]}"
        env = dict.fromkeys(("HTTPS_PROXY", "https_proxy"), proxy) | dict.fromkeys(("NO_PROXY", "no_proxy"))
        result = felloe("build", "tensorflow-text", "--tf=2.8", code=3, env=env | {"FELLOE_CACHE": tmp_path})

    assert "https://github.com/tensorflow/text/archive/v2.8.2.zip" in result.err
    assert "--source" in result.err
    assert sum(path.stat().st_size for path in tmp_path.rglob("*") if path.is_file()) < 1 << 16
