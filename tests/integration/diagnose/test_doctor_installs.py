"""`doctor --env` on real installs. The fixes that it prints are run, and TensorFlow is imported after."""

import subprocess
import sys

import pytest

from felloe.targets import LINUX_X86_64, host_platform
from tests.support.cli import felloe
from tests.support.services import conda_prefix

pytestmark = pytest.mark.slow
on_linux_x86 = pytest.mark.skipif(host_platform() != LINUX_X86_64, reason="runs x86_64 Linux wheels")
TOKENIZE = "import tensorflow_text as text; assert text.WhitespaceTokenizer().tokenize('a b').shape == [2]"


@pytest.fixture(autouse=True)
def _settings(monkeypatch, test_cache):
    monkeypatch.setenv("UV_CACHE_DIR", str(test_cache / "uv"))
    monkeypatch.setenv("UV_PYTHON_DOWNLOADS", "never")
    monkeypatch.delenv("TF_USE_LEGACY_KERAS", raising=False)


@pytest.fixture(scope="module")
def python():
    return conda_prefix("python", ["python=3.9.*"]) / "bin/python"


@pytest.fixture
def env(python, tmp_path):
    uv("venv", "--python", python, tmp_path / "env")
    return tmp_path / "env"


def uv(*words):
    subprocess.run([sys.executable, "-m", "uv", "--quiet", *words], check=True)


def install(env, *words):
    uv("pip", "install", "--python", env, *words)


def doctor(env):
    result = felloe("doctor", "--env", env, "--json", code=None)
    found = result.json["findings"]
    assert result.code == any(finding["severity"] == "error" for finding in found)
    return {finding["id"]: finding for finding in found}


def works(env, code, after=()):
    """Whether Python code runs, in the shell in which the findings' fixes were run."""
    script = "\n".join([*(finding["fix"] for finding in after), 'exec "$0" -c "$1"'])
    return subprocess.run(["sh", "-ec", script, env / "bin/python", code]).returncode == 0


@on_linux_x86
def test_tensorflow_2_8_with_numpy_2(env):
    install(env, "pip", "tensorflow==2.8.4", "numpy>=2")
    assert not works(env, "import tensorflow")
    found = doctor(env)
    assert list(found) == ["numpy-abi"]
    assert works(env, "import tensorflow", after=found.values())
    assert doctor(env) == {}


@on_linux_x86
def test_several_faults_are_mended_in_one_go(env):
    install(env, "pip", "tensorflow==2.8.4", "numpy>=2")
    install(env, "--no-deps", "protobuf>=4", "tensorflow-text==2.9.0")
    found = doctor(env)
    assert list(found) == ["numpy-abi", "protobuf-mismatch", "tensorflow-text-mismatch"]
    assert works(env, TOKENIZE, after=found.values())
    assert doctor(env) == {}


@on_linux_x86
def test_text_that_was_built_against_another_tensorflow(env):
    install(env, "tensorflow==2.8.4", "tensorflow-hub<0.16", "numpy<2", "setuptools>=82")
    install(env, "--no-deps", "--link-mode=copy", "tensorflow-text==2.9.0")
    (metadata,) = env.glob("lib/*/site-packages/tensorflow_text-*/METADATA")
    metadata.write_text(metadata.read_text().replace("Version: 2.9.0", "Version: 2.8.2"))
    assert not works(env, TOKENIZE)
    found = doctor(env)
    assert list(found) == ["abi-undefined-symbol", "pkg-resources-missing"]
    assert works(env, TOKENIZE, after=found.values())
    assert doctor(env) == {}


@on_linux_x86
def test_tensorflow_2_16_with_keras_3(env):
    install(env, "pip", "tensorflow-cpu==2.16.2")
    keras_2_code = "import tensorflow as tf; tf.keras.optimizers.legacy.Adam()"
    assert not works(env, keras_2_code)
    found = doctor(env)
    assert list(found) == ["keras-3"]
    assert works(env, keras_2_code, after=found.values())
    assert doctor(env) == {}


@on_linux_x86
def test_one_tensorflow_installed_over_another(env):
    install(env, "tensorflow-cpu==2.16.2")
    install(env, "tensorflow==2.8.4")
    found = doctor(env)
    assert found["tensorflow-conflict"]["message"].endswith("those of tensorflow 2.8.4.")
    assert works(env, "import tensorflow as tf; assert tf.__version__ == '2.8.4'", after=found.values())
    assert doctor(env) == {}


@on_linux_x86
def test_the_constraints_give_a_set_that_works(env, tmp_path):
    (tmp_path / "constraints.txt").write_text(felloe("doctor", "--constraints", "--tf", "2.8").out)
    install(env, "--constraint", tmp_path / "constraints.txt", "tensorflow", "tensorflow-text")
    assert doctor(env) == {}
    assert works(env, TOKENIZE)


def test_a_mac_with_two_tensorflows_and_the_wrong_metal(python, tmp_path):
    def install_for_a_mac(*words):
        mac = ["--python-platform", "x86_64-apple-darwin", "--only-binary=:all:"]
        uv("pip", "install", "--python", python, "--target", tmp_path / "mac", *mac, *words)

    pins = ["tensorflow-hub<0.16", "numpy<2", "setuptools<82"]
    install_for_a_mac("tensorflow==2.9.2", "tensorflow-text==2.9.0", *pins)
    assert doctor(tmp_path / "mac") == {}
    install_for_a_mac("tensorflow-macos==2.9.2", "tensorflow-metal==0.6.0")
    found = doctor(tmp_path / "mac")
    assert list(found) == ["tensorflow-conflict", "metal-plugin-mismatch"]
    assert found["tensorflow-conflict"]["message"].endswith("those of tensorflow-macos 2.9.2.")
    assert "install tensorflow-macos==2.9.2" in found["tensorflow-conflict"]["fix"]
    assert "tensorflow-metal==0.5.*" in found["metal-plugin-mismatch"]["fix"]
