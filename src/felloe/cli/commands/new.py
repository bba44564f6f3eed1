"""The new command."""

from felloe.cli.command import Value, command
from felloe.cli.output import print_json, print_problem, print_table, printable
from felloe.errors import UsageError


@command(
    "new labmaze",
    "new roman --git https://example.org/roman.git --tag v1.0",
    "new roman --url https://example.org/roman-1.0.tar.gz",
    name="The recipe's name and, for an sdist, the project's name on the package index.",
    release=Value("VERSION", "The version. Default: the newest sdist's, or what the source tells."),
    git=Value("URL", "Start from this git repository, not from an sdist."),
    tag=Value(
        "TAG",
        "With --git: the tag or branch. Default: the newest tag that is a version, else the default branch.",
    ),
    url=Value("URL", "Start from this tar or zip archive."),
    debian=Value("PACKAGE", "Start from upstream's archive in this Debian source package."),
)
def new(
    name: str,
    *,
    release: str = "",
    git: str = "",
    tag: str = "",
    url: str = "",
    debian: str = "",
    json: bool = False,
) -> int:
    """Start a recipe in ./recipes, from a source that is pinned and read but never run."""

    from felloe.authoring.new import start_recipe
    from felloe.cli.progress import Console
    from felloe.cli.recipe_flags import RecipeFlags
    from felloe.cli.selection import fetcher_for

    if tag and not git:
        raise UsageError("--tag belongs to a git source.", "Add --git URL, or use --release for an sdist.")
    if sum(map(bool, (git, url, debian))) > 1:
        raise UsageError("A recipe starts from one source.", "Give one of --git, --url and --debian.")
    with Console(every_step=True) as console, fetcher_for(RecipeFlags(), console) as fetcher:
        console.cell_started(f"Reading {name}")
        try:
            draft, path = start_recipe(
                name, fetcher, release=release, git=git, tag=tag, url=url, debian=debian
            )
        finally:
            console.cell_finished()
    for note in draft.notes:
        print_problem("note", note)
    if json:
        print_json(
            {
                "path": str(path.absolute()),
                "release": draft.release,
                "source": draft.origin,
                "source_pin": draft.location.commit or draft.location.sha256,
                "bazel": draft.builder.version,
                "repositories": draft.builder.repositories,
                "notes": draft.notes,
            }
        )
        return 0
    rows = [("source", draft.origin), ("pin", draft.location.commit or draft.location.sha256)]
    print_table(("", *row) for row in [*rows, *draft.builder.rows])
    print(printable(f"Wrote {path}. Read it through, then: felloe build {name}"))
    return 0
