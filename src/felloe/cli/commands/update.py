"""The update command."""

from dataclasses import asdict

from felloe.cli.command import Value, command
from felloe.cli.output import print_json, print_problem, printable
from felloe.errors import UsageError


@command(
    "update psycopg2",
    "update ./recipes/mine --release 2.1.0",
    "update ./recipes/mine --schema",
    recipe="A recipe's name or path. Its file is edited in place.",
    release=Value("VERSION", "The release to add. Default: upstream's newest final one."),
    schema="Add no release, but rewrite the recipe in the newest schema, which has the sandbox.",
)
def update(recipe: str, *, release: str = "", schema: bool = False, json: bool = False) -> int:
    """Add upstream's newest release to a recipe, with the pin of its source."""
    import shlex

    from felloe.authoring.update import add_release
    from felloe.cli.progress import Console
    from felloe.cli.recipe_flags import RecipeFlags
    from felloe.cli.selection import fetcher_for

    if schema and release:
        raise UsageError("--schema adds no release.", "Run it first, and then again with --release alone.")
    if schema:
        return _migrate(recipe, json)
    with Console() as console, fetcher_for(RecipeFlags(), console, read_only=True) as fetcher:
        updated = add_release(recipe, release, fetcher)
    for note in updated.notes:
        print_problem("note", note)
    if json:
        print_json({**asdict(updated), "path": str(updated.path)})
    elif updated.added:
        print(printable(f"{updated.path} now has {updated.release}: {updated.source} ({updated.source_pin})"))
        print(
            printable(f"Try it with: {shlex.join(['felloe', 'build', recipe, '--release', updated.release])}")
        )
    else:
        print(printable(f"{updated.path} has {updated.release} already."))
    return 0


def _migrate(recipe: str, json: bool) -> int:
    from felloe.authoring.migration import migrate_recipe

    migrated = migrate_recipe(recipe)
    for note in migrated.notes:
        print_problem("note", note)
    if json:
        print_json({**asdict(migrated), "path": str(migrated.path)})
    elif migrated.rewritten:
        keys = f" It now states {', '.join(migrated.keys)}, as before." if migrated.keys else ""
        print(printable(f"{migrated.path} is now in schema {migrated.schema}.{keys}"))
    else:
        print(printable(f"{migrated.path} is in schema {migrated.schema} already."))
    return 0
