"""What is wrong with the TensorFlow of an environment, and with the packages that have to fit it."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from felloe.findings import Finding, Severity
from felloe.frameworks.tensorflow import catalogue
from felloe.system.files import sha256_of
from felloe.wheels.faults import some_of
from felloe.wheels.installed.binaries import unresolved_symbols
from felloe.wheels.installed.environment import REINSTALL, Distribution, Environment, finding_about
from felloe.wheels.metadata import record_hash
from felloe.wheels.names import parse_version

_FIRST_WITH_KERAS_3 = Version("2.16")
_RUNTIMES = {"numpy": "numpy-abi", "protobuf": "protobuf-mismatch"}
_INIT = "tensorflow/__init__.py"
_NAME = re.compile(r"(?:intel-)?(?:tensorflow|tf-nightly)(?:-(?:cpu|gpu|macos|aarch64|cpu-aws|rocm|intel))?")


class InstalledTensorFlow:
    """An environment's TensorFlow, and the packages that have to fit it. Of several, one is to be kept."""

    def __init__(self, environment: Environment, carriers: Sequence[Distribution]) -> None:
        self._environment, self._carriers, self._pip = environment, carriers, environment.pip
        self._present = _files_present(carriers)
        self._kept = max(carriers, key=self._preference)
        self._pins = catalogue.pins_for(self._kept.minor)

    def _preference(self, carrier: Distribution) -> tuple[bool, int, Version]:
        """Rank a distribution for keeping. tensorflow-metal and Apple Silicon need tensorflow-macos."""
        needs_apples = bool(self._environment.get("tensorflow-metal")) or catalogue.is_apple_silicon(
            self._environment.platform
        )
        is_apples = carrier.name == "tensorflow-macos" and all(
            other.minor == carrier.minor for other in self._carriers
        )
        return needs_apples and is_apples, self._present[carrier], carrier.version

    def findings(self) -> Iterator[Finding]:
        return chain(self._files(), self._runtimes(), self._metal(), self._text(), self._hub(), self._keras())

    def replacement_for(self, found: Distribution) -> list[str]:
        """Return the commands for a package that cannot simply be installed again on another platform."""
        if found in self._carriers:
            return self._reinstall(self._published or self._kept.exact)
        return self._install_text() if found.name == "tensorflow-text" else []

    @cached_property
    def _published(self) -> str | None:
        wheel = catalogue.published(self._kept.minor, self._environment.platform, self._environment.python)
        return wheel.requirement if wheel else None

    def _caps(self) -> list[Requirement]:
        return [
            self._pins[name] for name in (*_RUNTIMES, "keras", "tensorflow-estimator") if name in self._pins
        ]

    def _reinstall(self, requirement: str) -> list[str]:
        """Return the commands that reinstall TensorFlow. All go first, as each takes the others' files."""
        names = dict.fromkeys(found.name for found in self._carriers)
        return [self._pip("uninstall", *names), self._pip("install", requirement, *self._caps())]

    def _files(self) -> Iterator[Finding]:
        kept = self._kept
        if _INIT in kept.files and len(self._carriers) > 1:
            counts = " and ".join(f"{count} of {found}" for found, count in self._present.most_common())
            whose = "Their files are the same."
            if len(self._present) == 1:
                whose = f"The files there now are those of {next(iter(self._present))}."
            elif self._present:
                whose = f"The files there now are a mixture: {counts}."
            elif not (kept.site / _INIT).is_file():
                whose = "The files of both are gone."
            names = " and ".join(map(str, self._carriers))
            message = f"{names} overwrite each other in the folder tensorflow/. {whose}"
            yield finding_about("tensorflow-conflict", kept, message, self._reinstall(kept.exact))
        elif _INIT in kept.files and not (kept.site / _INIT).is_file():
            message = f"The files of {kept} are gone, as happens when another TensorFlow is uninstalled."
            yield finding_about("tensorflow-files-missing", kept, message, self._reinstall(kept.exact))
        elif kept.files and all(name.startswith(kept.info.name) for name in kept.files):
            message = f"{kept} is an empty wheel, and the distribution that holds its files is not installed."
            fix = self._reinstall(self._published or kept.exact)
            yield finding_about("tensorflow-files-missing", kept, message, fix)

    def _runtimes(self) -> Iterator[Finding]:
        for name, id in _RUNTIMES.items():
            if not (installed := self._environment.get(name)):
                continue
            allowed = self._pins[name].specifier if name in self._pins else SpecifierSet()
            for requirement in filter(self._applies, self._kept.requires(name)):
                allowed &= requirement.specifier
            if not allowed.contains(installed.version, prereleases=True):
                # Past a cap but within its major version, such as protobuf 3.20, it usually still works.
                is_near = _is_just_too_new(installed.version, allowed)
                message = f"{self._kept} needs {name}{allowed}, and {installed.version} is installed."
                fix = [self._pip("install", f"{name}{allowed}")]
                yield finding_about(id, installed, message, fix, "warning" if is_near else "error")

    def _applies(self, requirement: Requirement) -> bool:
        python = self._environment.python
        if requirement.marker is None:
            return True
        facts = {"python_version": python, "python_full_version": f"{python}.0"}
        return bool(python) and requirement.marker.evaluate(facts)

    def _mismatched(self, name: str) -> Distribution | None:
        installed, pin = self._environment.get(name), self._pins.get(name)
        fits = installed and pin and pin.specifier.contains(installed.version, prereleases=True)
        return None if fits else installed

    def _metal(self) -> Iterator[Finding]:
        if not (metal := self._mismatched("tensorflow-metal")):
            return
        if pin := self._pins.get(metal.name):
            message = f"{metal} does not fit {self._kept}, which needs {pin}."
            yield finding_about(
                "metal-plugin-mismatch", metal, message, [self._pip("install", "--no-deps", pin)]
            )
        else:
            message = (
                f"No tensorflow-metal is known to load in {self._kept}, and TensorFlow loads it on import."
            )
            severity: Severity = "error" if catalogue.is_known(self._kept.minor) else "warning"
            yield finding_about(
                "metal-plugin-mismatch", metal, message, [self._pip("uninstall", metal.name)], severity
            )

    def _text(self) -> Iterator[Finding]:
        text, kept = self._environment.get("tensorflow-text"), self._kept
        if not text:
            return
        if self._mismatched(text.name):
            message = f"{text} loads only in TensorFlow {text.minor}, and {kept} is installed."
            yield finding_about("tensorflow-text-mismatch", text, message, self._install_text())
        elif faults := unresolved_symbols(text, kept, self._environment.platform):
            message = f"{len(faults)} of the {len(text.libraries)} libraries of {text} cannot load in {kept}."
            message += f" The first is {faults[0].path}. {faults[0].message}"
            yield finding_about("abi-undefined-symbol", text, message, self._install_text())

    def _install_text(self) -> list[str]:
        """Return the commands that install tensorflow-text, without the `tensorflow` that it requires."""
        minor, environment = self._kept.minor, self._environment
        fix = [self._pip("install", *REINSTALL, self._pins["tensorflow-text"])]
        if not catalogue.has_official_text(minor, environment.platform, environment.python):
            python = f" --python {environment.python}" if environment.python else ""
            fix = [
                f"felloe build tensorflow-text --tf {minor}{python}",
                self._pip(
                    "install",
                    *REINSTALL,
                    "--no-index",
                    "--find-links",
                    "dist",
                    self._pins["tensorflow-text"],
                ),
            ]
        if "tensorflow-hub" in self._pins and not environment.get("tensorflow-hub"):
            fix.append(
                self._pip("install", "--no-deps", self._pins["tensorflow-hub"], self._pins["setuptools"])
            )
        return fix

    def _hub(self) -> Iterator[Finding]:
        hub, everything = self._environment.get("tensorflow-hub"), self._environment.distributions
        if not hub or any((found.site / "pkg_resources/__init__.py").is_file() for found in everything):
            return
        source = hub.site / "tensorflow_hub/__init__.py"
        if source.is_file() and b"from pkg_resources import" in source.read_bytes():
            message = f"{hub} imports pkg_resources, which only setuptools before 82 provides."
            yield finding_about(
                "pkg-resources-missing", hub, message, [self._pip("install", self._pins["setuptools"])]
            )

    def _keras(self) -> Iterator[Finding]:
        environment, pin = self._environment, self._pins.get("tf-keras")
        has_keras_3 = Version(self._kept.minor) >= _FIRST_WITH_KERAS_3
        if legacy := self._mismatched("tf-keras"):
            message = f"{legacy} imports only in TensorFlow {legacy.minor}, and {self._kept} is installed."
            fix = [self._pip("install", "--no-deps", pin) if pin else self._pip("uninstall", legacy.name)]
            if not pin and self._mismatched("tensorflow-hub"):
                fix.append(self._pip("install", "--no-deps", self._pins["tensorflow-hub"]))
            yield finding_about(
                "tf-keras-mismatch", legacy, message, fix, "error" if has_keras_3 else "warning"
            )
        keras = environment.get("keras")
        if has_keras_3 and keras and keras.version.major >= 3 and not environment.get("tf-keras"):
            users = [str(found) for found in environment.distributions if any(found.requires("tf-keras"))]
            if os.environ.get("TF_USE_LEGACY_KERAS") in ("1", "true", "True"):
                users.append("TF_USE_LEGACY_KERAS")
            message = (
                f"Under {self._kept}, tf.keras is Keras 3 ({keras.version}), and tf-keras is not installed. "
            )
            message += f"It is needed by {some_of(users)}." if users else "Code written for Keras 2 needs it."
            fix = [self._pip("install", "--no-deps", pin), "export TF_USE_LEGACY_KERAS=1"]
            yield finding_about("keras-3", keras, message, fix, "error" if users else "warning")


def _is_just_too_new(version: Version, allowed: SpecifierSet) -> bool:
    """Return whether an older version with the same major number is allowed."""
    bounds = filter(None, (parse_version(specifier.version.removesuffix(".*")) for specifier in allowed))
    older = chain([Version(f"{version.major}.{minor}.99") for minor in range(version.minor)], bounds)
    return any(other.major == version.major and other < version and other in allowed for other in older)


def installed_tensorflow(environment: Environment) -> InstalledTensorFlow | None:
    found = _distributions_in(environment) or _named_tensorflow(environment)
    return InstalledTensorFlow(environment, found) if found else None


def _named_tensorflow(environment: Environment) -> list[Distribution]:
    """Return the distributions with one of TensorFlow's names, the empty ones that require another too."""
    return [found for found in environment.distributions if _NAME.fullmatch(found.name)]


def _distributions_in(environment: Environment) -> list[Distribution]:
    """Return the carriers of `tensorflow` in the first site-packages that has any, which hides the rest."""
    carriers = [found for found in environment.distributions if _INIT in found.files]
    carriers = carriers or [found for found in _named_tensorflow(environment) if not found.files][:1]
    return [found for found in carriers if found.site == carriers[0].site]


def _files_present(carriers: Sequence[Distribution]) -> Counter[Distribution]:
    """Count, of the files on which the distributions disagree, how many on disk are each one's."""
    counts: Counter[Distribution] = Counter()
    claims = Counter(name for found in carriers for name in found.files if name.startswith("tensorflow/"))
    for name in (name for name, count in claims.items() if count > 1):
        rows = {found: found.files[name] for found in carriers if name in found.files}
        path = carriers[0].site / name
        if len({row.digest for row in rows.values()}) == 1 or not path.is_file():
            continue
        matching = [found for found, row in rows.items() if row.size == str(path.stat().st_size)]
        if len(matching) != 1:  # The size usually tells, and spares hashing a gigabyte.
            digest = record_hash("sha256", bytes.fromhex(sha256_of(path)))
            matching = [found for found, row in rows.items() if row.digest == digest]
        counts.update(matching)
    return counts
