"""What each release of Bazel can do and must be told. No other module compares Bazel's versions for that."""

from enum import StrEnum, auto

from felloe.targets import Target
from felloe.versions import version_matches


class Feature(StrEnum):
    """Something that is true of a range of releases."""

    # --experimental_repository_disable_download
    DISABLES_DOWNLOADS = auto()
    # --experimental_repository_resolved_file, which has the commit or the hash that a rule got.
    RESOLVED_FILE = auto()
    # It finds a C++ toolchain by --crosstool_top, not by the platform.
    CROSSTOOL_TOP = auto()
    # An Intel Mac's --cpu is plain `darwin`.
    INTEL_MAC_IS_DARWIN = auto()
    # Its repository cache misses a file that came from another address.
    CANONICAL_IDS = auto()
    # felloe's stubs are all that its built-in rules need of rules_cc and rules_java.
    STUBS_SUFFICE = auto()
    # It prefers MODULE.bazel to WORKSPACE, and so how a repository is replaced depends on the tree.
    BZLMOD_BY_DEFAULT = auto()
    # Its MODULE.bazel.lock has the hashes of registries' files, which it then finds in its repository cache.
    HASHES_REGISTRIES = auto()
    READS_WORKSPACE = auto()
    # It reads WORKSPACE only with --enable_workspace.
    WORKSPACE_IS_OFF = auto()
    # It loads rules_java, rules_python, rules_shell and protobuf for every BUILD file, unless told not to.
    AUTOLOADS = auto()
    # The C++ rules and xcode_config are built in.
    OWN_CXX_RULES = auto()
    # The functions that describe a C++ toolchain are in @bazel_tools, not in rules_cc.
    OWN_TOOLCHAIN_LIBRARY = auto()
    # --local_resources has replaced --local_cpu_resources.
    LOCAL_RESOURCES = auto()
    # --repository_disable_download is no longer called experimental.
    STABLE_DOWNLOAD_SWITCH = auto()
    # It can keep fetched repositories between builds, whose rules then do not run and are not logged.
    CONTENTS_CACHE = auto()
    # It is made for JDK 21, and warns at each start under a newer one.
    PREFERS_JDK_21 = auto()
    # Its profiler of network use crashes where no interface is up.
    PROFILER_NEEDS_LOOPBACK = auto()
    # Its own arm64 toolchain is in the full Xcode alone.
    ARM_NEEDS_XCODE = auto()
    # The compiler wrapper of its Xcode toolchain has no LC_UUID, which macOS 26 refuses.
    WRAPPER_LACKS_UUID = auto()


_RELEASES = {
    Feature.DISABLES_DOWNLOADS: ">=4.2",
    Feature.RESOLVED_FILE: "<8",
    Feature.CROSSTOOL_TOP: "<7",
    Feature.INTEL_MAC_IS_DARWIN: "<6",
    Feature.CANONICAL_IDS: ">=7",
    Feature.STUBS_SUFFICE: "<7",
    Feature.BZLMOD_BY_DEFAULT: ">=7",
    Feature.HASHES_REGISTRIES: ">=7.2",
    Feature.READS_WORKSPACE: "<9",
    Feature.WORKSPACE_IS_OFF: ">=8",
    Feature.AUTOLOADS: "8",
    Feature.OWN_CXX_RULES: "<9",
    Feature.OWN_TOOLCHAIN_LIBRARY: "<8",
    Feature.LOCAL_RESOURCES: ">=7.4",
    Feature.STABLE_DOWNLOAD_SWITCH: ">=8",
    Feature.CONTENTS_CACHE: ">=8.3",
    Feature.PREFERS_JDK_21: ">=7,<9",
    Feature.PROFILER_NEEDS_LOOPBACK: ">=8",
    Feature.ARM_NEEDS_XCODE: "<5",
    Feature.WRAPPER_LACKS_UUID: ">=5,<7.7,!=6.6.*",
}
# For a source that names only a major release, or none.
PREFERRED = {"4": "4.2.2", "5": "5.4.1", "6": "6.5.0", "7": "7.7.1", "8": "8.7.0", "9": "9.0.0"}


def has(version: str, feature: Feature) -> bool:
    return version_matches(version, _RELEASES[feature])


def cpu_of(platform: Target, version: str) -> str:
    return platform.old_bazel_cpu if has(version, Feature.INTEL_MAC_IS_DARWIN) else platform.bazel_cpu


def download_switch(version: str) -> str:
    """The name of the flag that forbids repository rules to download."""
    prefix = "" if has(version, Feature.STABLE_DOWNLOAD_SWITCH) else "experimental_"
    return f"{prefix}repository_disable_download"
