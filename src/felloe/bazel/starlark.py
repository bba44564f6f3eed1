"""felloe's own repositories, from the folders of their names in templates/."""

from pathlib import Path

import jinja2

from felloe.system.files import walk_files, write_script

_TEMPLATES = Path(__file__).with_name("templates")


def write_from_templates(folder: Path, **names: object) -> None:
    environment = jinja2.Environment(
        trim_blocks=True, keep_trailing_newline=True, undefined=jinja2.StrictUndefined
    )
    for name, _ in walk_files(_TEMPLATES / folder.name):
        template = environment.from_string((_TEMPLATES / folder.name / name).read_text("utf-8"))
        write_script(folder / name.removesuffix(".j2"), template.render(names))
    write_script(folder / "WORKSPACE", "")
