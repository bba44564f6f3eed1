"""How an address can fail."""

from collections.abc import Iterable

from felloe.errors import FelloeError, MissingError

CERTIFICATE_FIX = "Add your certificate authority to the system's store, or name its file in SSL_CERT_FILE."


class Unreachable(MissingError):
    """One address failed; the message says how."""


class NotFound(Unreachable):
    """The server answered, and does not have it."""


class Forbidden(NotFound):
    """The server refuses. S3 and its like answer so for a file that is absent, and pip takes it for that."""


class Unauthorized(Unreachable):
    """The server wants a login, or another one."""


def fixes_of(errors: Iterable[FelloeError]) -> str:
    """The errors' fixes, each once."""
    return "\n".join(dict.fromkeys(error.fix for error in errors if error.fix))
