"""The libraries that a source's -sys crates link, and do not carry themselves."""

from felloe.rust.project import RustProject

# By crate: conda-forge's package, and the crate that brings the library's source in its place.
_LIBRARIES = {"openssl-sys": ("openssl", "openssl-src"), "pq-sys": ("libpq", "pq-src")}


def libraries_of(project: RustProject) -> list[str]:
    """Return those that its own Cargo.lock shows, as conda-forge names them."""
    if not project.is_compiled():
        return []
    locks = filter(None, map(project.lock, project.workspaces))
    names = {crate.name for lock in locks for crate in lock.crates}
    return [package for crate, (package, own) in _LIBRARIES.items() if crate in names and own not in names]
