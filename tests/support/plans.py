"""Plans as text, to be compared."""

import msgspec

from felloe.pipeline.plan import make_plan
from felloe.recipe.loader import load_recipe
from felloe.recipe.matrix import every_cell

SECTIONS = (
    *("project", "source", "overlays", "patches", "bazel", "compiler", "tools", "libraries", "needs"),
    *("framework", "build", "repair", "wheel", "test", "sandbox"),
)
# Left out, so that a plan shows only where a recipe departs from them.
USUAL = {
    "compiler.native": "felloe",
    "build.network": False,
    "build.discover_requires": True,
    "test.network": False,
}


def flattened(value, key):
    """A line for each value that is set. Conditions are left out, since all that remain hold."""
    if key == "framework.release":  # It only looks up the values of other keys.
        return []
    if isinstance(value, dict) and value:
        return [
            line for name, it in value.items() if name != "when" for line in flattened(it, f"{key}.{name}")
        ]
    if isinstance(value, list | tuple) and any(isinstance(item, dict) for item in value):
        return [line for number, item in enumerate(value) for line in flattened(item, f"{key}[{number}]")]
    is_set = value not in ("", None, (), [], {}, USUAL.get(key)) or key.startswith("repair.requires.")
    return [f"{key} = {msgspec.json.encode(value).decode()}"] if is_set else []


def recipe_lines(plan, bazelrc):
    spec = msgspec.to_builtins(plan.spec)
    return [
        *(line for section in SECTIONS for line in flattened(spec.get(section), section)),
        *(f"patch {patch.name}: {len(patch.edits)} edit(s)" for patch in plan.patches),
        *(f"notice: {notice!r}" for notice in plan.notices),
        *(f"bazelrc: {line}" for line in bazelrc.splitlines() if line and line[0] != "#"),
    ]


def lines_of(plan):
    return recipe_lines(plan, plan.builder.stage.configuration())


def own_lines_of(plan):
    """Without felloe's own part of the bazelrc."""
    return recipe_lines(plan, plan.builder.stage.configuration().partition(f"\n# {plan.spec.name}\n")[2])


def snapshot_of(name, lines_of=lines_of):
    """The first cell whole, and each other as what differs from the cell before."""
    loaded, before, text = load_recipe(str(name)), [], []
    cells = sorted(every_cell(loaded), key=lambda cell: (str(cell.host), str(cell.platform)))
    for cell in cells:
        plan = make_plan(loaded, cell)
        lines = lines_of(plan)
        text += [f"## {plan.title}, on {cell.host}"]
        text += [f"- {line}" for line in before if line not in lines]
        text += [f"+ {line}" for line in lines if line not in before]
        before = lines
    return "\n".join(text) + "\n"
