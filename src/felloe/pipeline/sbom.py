"""An artifact's bill of materials, made from its manifest."""

import re
from collections.abc import Iterator, Sequence
from typing import Any
from urllib.parse import quote

from felloe.pipeline.manifest import Manifest, SourceRecord, ThirdParty
from felloe.pipeline.third_party import label_of
from felloe.store.lock_file import Pin

_ARCHIVE = r"\.(?:zip|tgz|tar(?:\.\w+)?)$"
_GITHUB = re.compile(
    rf"github\.com/([\w.-]+/[\w.-]+)/(?:archive/(?:refs/tags/)?([^/]+?){_ARCHIVE}|releases/download/([^/]+)/)"
)
_DEBIAN = re.compile(r"debian:([^/]+)/[^_]+_(.+?)\.orig\.")
_VERSION_IN_NAME = re.compile(rf"(?:^|[-_])v?(\d+(?:\.\d+)+[a-z]?\d*)(?:[-_.][a-z]+)*{_ARCHIVE}")
_STATIC = "Linked statically."


def make_sbom(manifest: Manifest) -> dict[str, Any]:
    """CycloneDX 1.6."""
    root = _component(manifest.file, manifest.recipe, manifest.sha256, version=manifest.release)
    components = list(_components(manifest))
    return {
        "bomFormat": "CycloneDX",
        "specVersion": "1.6",
        "version": 1,
        "metadata": {
            "tools": {"components": [{"type": "application", "name": "felloe", "version": manifest.felloe}]},
            "component": root,
        },
        "components": components,
        "dependencies": [
            {"ref": root["bom-ref"], "dependsOn": [component["bom-ref"] for component in components]}
        ],
    }


def _components(manifest: Manifest) -> Iterator[dict[str, Any]]:
    static = {label_of(package): package for package in manifest.third_party if not package.member}
    for source in manifest.sources:
        name = manifest.recipe if source.name == "source" else source.name.lstrip("@")
        component = _component(
            source.name, name, source.sha256, description=source.origin, **_locator(source, name)
        )
        yield (
            _in_the_wheel(component, static.pop(name))
            if source.name != "source" and name in static
            else component
        )
    for pin in manifest.downloads:
        component = _download(pin)
        yield _in_the_wheel(component, static.pop(pin.name)) if pin.name in static else component
    bundled = {package.member: package for package in manifest.third_party}
    for member in manifest.bundled:
        name = member.rpartition("/")[2]
        component = _component(f"bundled:{member}", name, "", description="Bundled into the wheel.")
        yield _in_the_wheel(component, bundled.get(member, ThirdParty(name, member)))
    hashes = {(pin.name, pin.version): pin.sha256 for pins in manifest.tools.values() for pin in pins}
    for label, package in static.items():
        sha256 = hashes.get((package.name, package.version), "")
        yield _in_the_wheel(_component(f"static:{label}", package.name, sha256, description=_STATIC), package)


def _download(pin: Pin) -> dict[str, Any]:
    if not pin.file:
        return _component(f"download:{pin.sha256}", pin.name, pin.sha256, **_of_urls(pin.name, pin.urls))
    # A snapshot's own hash is of no file that upstream has.
    urls = [url.partition(" (")[0] for url in pin.urls]
    origin = _of_urls(pin.name, urls)
    if pin.commit:
        origin = {"version": pin.commit, "externalReferences": [{"type": "vcs", "url": url} for url in urls]}
    return _component(f"download:@{pin.name}", pin.name, pin.received, **origin)


def _in_the_wheel(component: dict[str, Any], package: ThirdParty) -> dict[str, Any]:
    """The component with what is known of its package, and a list of what is not."""
    known = {"version": package.version, "purl": package.purl}
    component |= {key: value for key, value in known.items() if value}
    if package.licence:
        component["licenses"] = [{"license": {"name": package.licence}}]
    properties = [("linked", "bundled" if package.member else "static")]
    properties += [("licence-file", name) for name in package.licence_files]
    properties += [("not-found", key) for key in known if key not in component]
    if not package.licence_files:
        properties.append(("not-found", "licence"))
    return component | {
        "properties": [{"name": f"felloe:{key}", "value": value} for key, value in properties]
    }


def _locator(source: SourceRecord, name: str) -> dict[str, object]:
    if source.origin.startswith("pypi:"):
        project, _, version = source.origin.removeprefix("pypi:").partition("==")
        return {"version": version, "purl": f"pkg:pypi/{project.lower().replace('_', '-')}@{quote(version)}"}
    if debian := _DEBIAN.match(source.origin):
        package, version = debian.groups()
        return {"version": version, "purl": f"pkg:deb/debian/{quote(package)}@{quote(version)}?arch=source"}
    if source.commit:
        url = source.origin.removeprefix("git+").rpartition("@")[0]
        github = re.search(r"github\.com[/:]([\w.-]+/[\w.-]+?)(?:\.git)?/?$", url)
        project = f"github/{github[1].lower()}" if github else f"generic/{quote(name)}"
        references = [{"type": "vcs", "url": url}]
        return {
            "version": source.commit,
            "purl": f"pkg:{project}@{source.commit}",
            "externalReferences": references,
        }
    return _of_urls(name, [source.origin]) if "://" in source.origin else {}


def _of_urls(name: str, urls: Sequence[str]) -> dict[str, object]:
    """An archive's addresses, with the version and purl that they show."""
    found: dict[str, object] = {"externalReferences": [{"type": "distribution", "url": url} for url in urls]}
    paths = [url.partition("?")[0] for url in urls]
    if github := next(filter(None, map(_GITHUB.search, paths)), None):
        version = github[2] or github[3]
        return found | {"version": version, "purl": f"pkg:github/{github[1].lower()}@{quote(version)}"}
    if named := next(
        filter(None, (_VERSION_IN_NAME.search(path.rpartition("/")[2]) for path in paths)), None
    ):
        return found | {"version": named[1], "purl": f"pkg:generic/{quote(name)}@{quote(named[1])}"}
    return found


def _component(reference: str, name: str, sha256: str, **more: object) -> dict[str, Any]:
    hashes = {"hashes": [{"alg": "SHA-256", "content": sha256}]} if sha256 else {}
    return {"type": "library", "bom-ref": reference, "name": name, **hashes, **more}
