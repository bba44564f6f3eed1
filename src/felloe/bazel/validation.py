"""What can be told of a [bazel] table once it is rendered."""

from felloe.recipe.bazel_tables import Bazel
from felloe.recipe.validation import Validator
from felloe.system.redact import redact


def validate(check: Validator, settings: Bazel) -> None:
    check.version_range("bazel.accepts", settings.accepts)
    for mirror in settings.mirrors:
        check.sha256("bazel.mirrors", mirror.sha256.lower())
    for registry in settings.registries:
        scheme, _, rest = registry.rpartition("://")
        is_known = registry.strip() and scheme in ("", "http", "https", "file") and rest
        fix = "Give an address that begins with https://, http:// or file://, or a folder."
        check.require(is_known, "bazel.registries", f"'{redact(registry)}' is not a registry.", fix)
        has_login = scheme and "@" in rest.partition("/")[0]
        check.require(not has_login, "bazel.registries", "an address holds a login.", "Put that in ~/.netrc.")
    for section, tables in (("modules", settings.modules), ("repositories", settings.repositories)):
        for name, table in tables.items():
            key = f"bazel.{section}.{name}"
            if table.source:
                check.locations(f"{key}.source", table.source)
            check.relative(f"{key}.files", table.files)
            check.relative(f"{key}.path", [table.path.lstrip("/")])
