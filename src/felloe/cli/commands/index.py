"""The index command."""

from felloe.cli.command import Value, command
from felloe.cli.output import counted, print_json, printable
from felloe.errors import UsageError
from felloe.system.home import expand_home


@command(
    "index dist",
    "index dist --url https://example.org/wheels/ --keep-published --link-upstream",
    dir="A folder of wheels. The index is written into it.",
    url=Value(
        "URL", "Where the folder will be served, for the install lines. Default: wherever the page is opened."
    ),
    keep_published="First fetch the wheels that the index at --url has and the folder lacks.",
    link_upstream="Also link to upstream's files of the same releases, for the platforms not built.",
)
def index(
    dir: str, *, url: str = "", keep_published: bool = False, link_upstream: bool = False, json: bool = False
) -> int:
    """Write a static package index, and a page for people, over a folder of wheels."""
    from collections import Counter

    from felloe.cli.progress import Console
    from felloe.publishing.index import site_address, write_index
    from felloe.publishing.index_pages import by_project, install_lines

    if keep_published and not url:
        raise UsageError("--keep-published needs --url.", "Give the address where the folder is served.")
    folder, site = expand_home(dir), url and site_address(url)
    with Console() as console:
        wheels = write_index(
            folder, site, console, keep_published=keep_published, link_upstream=link_upstream
        )
    address = f"{site or folder.absolute().as_uri() + '/'}simple/"
    if json:
        listed = [
            {
                "file": wheel.path.name,
                "project": wheel.project,
                "version": str(wheel.version),
                "sha256": wheel.sha256,
                "verified": wheel.verified,
            }
            for wheel in wheels
        ]
        print_json({"page": str(folder.absolute() / "index.html"), "index_url": address, "wheels": listed})
        return 0
    proofs = ", ".join(
        f"{count} {level}" for level, count in Counter(wheel.verified for wheel in wheels).items()
    )
    summary = f"{counted(len(wheels), 'wheel')} ({proofs})" if wheels else "0 wheels"
    print(printable(f"{folder / 'index.html'} lists {summary}."))
    for releases in by_project(wheels).values():
        print(printable(" ".join(install_lines(releases[0][0], address)["pip"])))
    return 0
