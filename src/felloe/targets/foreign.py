"""What the platforms have in common that felloe serves and does not run on."""

from dataclasses import dataclass

from felloe.targets.base import SystemVersion, Target


@dataclass(frozen=True)
class Foreign(Target):
    """A platform that is never the machine that builds, and whose wheels' tags have one version."""

    bazel_os = bazel_libc = locale = sandbox_needs = ""
    sandboxes = compiler_variables = ()
    confines_bazel = uses_xcode = False

    @property
    def bazel_cpu(self) -> str:
        return self.arch

    def uv_variables(self, version: SystemVersion) -> dict[str, str]:
        return {}

    def running_version(self) -> tuple[int, ...]:
        return ()

    def resolvable_version(self) -> SystemVersion:
        return self.current_version

    def native_version(self) -> SystemVersion:
        return self.current_version

    def foreign_version(self, python: str) -> SystemVersion:
        return self.current_version

    def older_versions(self, version: SystemVersion) -> list[SystemVersion]:
        return [version]

    def deployment_target(self, minimum_macos: str) -> str:
        return ""

    def build_variables(self, deployment_target: str) -> dict[str, str]:
        return {}

    def python_answers(self, deployment_target: str) -> dict[str, object]:
        machine = self.platform_machine
        return {"system": self.system_name, "machine": machine, "processor": machine, "libc_ver": ("", "")}
