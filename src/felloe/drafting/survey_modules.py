"""The names under which a project is imported, as far as its source makes them certain."""

import ast
import re
from pathlib import Path, PurePosixPath

from felloe.drafting.survey import NOT_PACKAGES, egg_info, is_native_source, setup_call
from felloe.system.files import walk_files
from felloe.system.syntax import Script, text_in

_DEEPEST_PACKAGE = 4


def survey_modules(tree: Path, project: str) -> list[str]:
    """Its top-level modules, then its extension modules."""
    script = Script(text_in(tree, "setup.py"))
    setup, files = setup_call(script), sorted(name for name, _ in walk_files(tree, frozenset({".git"})))
    named = egg_info(tree, "top_level.txt").split() or [*setup.texts("packages"), *setup.texts("py_modules")]
    tops = [name for name in named if name.isidentifier() and name not in NOT_PACKAGES]
    native = [] if setup.text("ext_package") else _extensions(script)
    code = "\n".join(text_in(tree, name) for name in files if is_native_source(name)) if native else ""

    def is_importable(module: str) -> bool:
        """Some projects build plain libraries as extensions, and load them with ctypes."""
        last = module.rpartition(".")[2]
        is_cython = any(PurePosixPath(name).name == f"{last}.pyx" for name in files)
        return is_cython or re.search(rf"(PyInit_|_MODULE\(\s*){last}\b", code) is not None

    return list(dict.fromkeys([*(tops or _namesakes(files, project)), *filter(is_importable, native)]))


def _namesakes(files: list[str], project: str) -> list[str]:
    """The outermost packages that are named like the project, as yaml is like PyYAML."""
    inits = (path for path in map(PurePosixPath, files) if path.name == "__init__.py")
    packages = {path.parent for path in inits if 1 < len(path.parts) <= _DEEPEST_PACKAGE}
    plain = re.sub(r"[-.]", "_", project.lower())
    names = {plain, plain.removeprefix("py"), plain.partition("_")[2], plain.removesuffix("_python")}
    outermost = (it for it in packages if it.parent not in packages and not NOT_PACKAGES & set(it.parts))
    return sorted({it.name for it in outermost if it.name.lower() in names and it.name.isidentifier()})


def _extensions(script: Script) -> list[str]:
    """Those that setup.py declares outside any condition or function."""
    plain = (it for it in script.module.body if isinstance(it, ast.Assign | ast.Expr))
    calls = (call for it in plain for call in Script(ast.unparse(it)).calls())
    names = (call.first or call.text("name") for call in calls if call.function.endswith("Extension"))
    return [name for name in names if all(map(str.isidentifier, name.split(".")))]
