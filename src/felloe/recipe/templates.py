"""Sandboxed Jinja for a recipe's strings, which also has the secrets among their values masked."""

import re
import shlex
from collections.abc import Iterable, Mapping, Sized
from functools import cache
from typing import Any
from urllib.parse import quote

import jinja2
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment

from felloe.errors import UsageError, suggest
from felloe.recipe.model import Parameter
from felloe.system.formats import MAX_TEXT_BYTES
from felloe.system.redact import keep_if_masked, keep_secret
from felloe.versions import version_matches, version_order

_TEMPLATE_FIX = "Correct the template."
_ONLY_A_NAME = re.compile(r"\{\{\s*(\w+(?:\.[a-z]\w*)*)\s*\}\}")
_SECRET_NAME = re.compile(r"(^|_)(token|secret|passw(or)?d|credentials?|(api|access|private)_?key)(_|$)")


class Names:
    """An object for templates: its attributes, and what it prints as."""

    def __init__(self, text: str = "", /, **values: object) -> None:
        self._text = text
        vars(self).update(values)

    def __str__(self) -> str:
        return self._text

    def __eq__(self, other: object) -> bool:
        return self._text == str(other)

    def __hash__(self) -> int:
        return hash(self._text)


class VersionText(str):
    """A version for templates. It is text in every way, and has its parts as attributes too."""

    def __getattr__(self, name: str) -> object:
        try:
            return version_parts(str(self))[name]
        except KeyError:
            raise AttributeError(name) from None


def version_parts(version: str) -> dict[str, object]:
    """Return a version's parts. 2.8.4 has major 2, minor 2.8, patch 4, next_major 3 and next_minor 2.9."""
    leading = re.match(r"\d{1,9}(\.\d{1,9})?", version)
    if not leading:
        return {}
    major, minor = (*version_order(leading[0]), 0)[:2]
    return {
        "major": major,
        "minor": VersionText(leading[0]),
        "patch": ".".join(version.split(".")[2:]),
        "next_major": major + 1,
        "next_minor": VersionText(f"{major}.{minor + 1}"),
    }


def names_of(values: Mapping[str, object]) -> Names:
    """Return a mapping as an object for templates, and likewise each mapping within it."""
    return Names(
        **{name: names_of(value) if isinstance(value, Mapping) else value for name, value in values.items()}
    )


def rc_word(value: object) -> str:
    """Escape a value as one word of a bazelrc. A backslash works both inside quotes and out."""
    if "\n" in str(value) or "\r" in str(value):
        raise UsageError(f"{str(value)!r} has a line break, which a bazelrc cannot hold.", "Remove it.")
    return re.sub(r"""([\s'"\\#])""", r"\\\1", str(value))


class _BoundedEnvironment(ImmutableSandboxedEnvironment):
    """Jinja's sandbox, which also refuses arithmetic that would take all of the time or memory."""

    intercepted_binops = frozenset({"*", "**"})

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        for one, other in ((left, right), (right, left)):
            if isinstance(one, Sized) and isinstance(other, int) and len(one) * other > MAX_TEXT_BYTES:
                raise OverflowError("the repetition is too long")
        if operator == "**" and isinstance(left, int) and left.bit_length() * right > 4096:
            raise OverflowError("the power is too large")
        return super().call_binop(context, operator, left, right)


@cache
def _environment(for_bazelrc: bool) -> jinja2.Environment:
    environment = _BoundedEnvironment(
        undefined=jinja2.StrictUndefined,
        keep_trailing_newline=True,
        trim_blocks=True,
        lstrip_blocks=for_bazelrc,
        finalize=rc_word if for_bazelrc else None,
    )
    environment.filters["quote"] = lambda value: shlex.quote(str(value))
    environment.tests["matching"] = lambda version, wanted: version_matches(str(version), str(wanted))
    return environment


@cache
def _compiled(text: str, for_bazelrc: bool) -> jinja2.Template:
    template = _environment(for_bazelrc).from_string(text)
    template.globals = dict(template.globals)  # Each render copies them, which is slow for Jinja's ChainMap.
    return template


def is_template(text: str) -> bool:
    return "{{" in text or "{%" in text or "{#" in text


def _named_by(text: str, context: Mapping[str, Any]) -> object:
    """The value that a template stands for if it is only a name, such as `{{ platform.os }}`."""
    alone = _ONLY_A_NAME.fullmatch(text)
    if not alone:
        return None
    first, *attributes = alone[1].split(".")
    named = context.get(first)
    for attribute in attributes:
        named = getattr(named, "__dict__", {}).get(attribute)
    return named


def render(text: str, context: Mapping[str, Any], *, for_bazelrc: bool = False) -> str:
    if not is_template(text):
        return text
    # Most templates are only a name, and compiling one takes far longer than looking it up.
    named = _named_by(text, context)
    if not for_bazelrc and type(named) in (str, VersionText):
        return str(named)
    try:
        rendered = _compiled(text, for_bazelrc).render(context)
        rendered.encode(errors="surrogateescape")  # Not all that a template can spell can be written.
        note_secrets(rendered, context.values())
        return rendered
    except jinja2.TemplateSyntaxError as error:
        raise UsageError(f"line {error.lineno}: {error.message}", _TEMPLATE_FIX) from None
    except jinja2.UndefinedError as error:
        missing = re.findall(r"'([^']*)'", str(error))[-1:]
        if not missing:
            raise UsageError(f"{str(error).rstrip('.')}.", _TEMPLATE_FIX) from None
        nested = [name for value in context.values() if isinstance(value, Names) for name in vars(value)]
        if any(isinstance(value, VersionText) for value in context.values()):
            nested += version_parts("1.0")
        known = [name for name in (nested if "attribute" in str(error) else context) if name[:1] != "_"]
        raise UsageError(f"'{missing[0]}' is not defined.", suggest(missing[0], known)) from None
    except UsageError:
        raise
    except Exception as error:  # A template is a program, and a wrong one can raise anything.
        raise UsageError(f"{str(error).rstrip('.') or type(error).__name__}.", _TEMPLATE_FIX) from None


def render_item(item: str, context: Mapping[str, Any]) -> tuple[str, ...]:
    """Render a list's item. The name of a list gives its items, and an empty `{% if %}` gives none."""
    named = _named_by(item, context)
    if isinstance(named, tuple):
        return named
    text = render(item, context)
    return (text,) if text or "{%" not in item else ()


class GivenText(str):
    """A parameter's value that the recipe does not hold itself, and that may therefore be a secret."""

    __slots__ = ()


def as_given(name: str, parameter: Parameter, value: str) -> str:
    """Return a parameter's value, marked if it is the user's free text. Its name can make it a secret."""
    if parameter.kind != "text" or parameter.choices:
        return value
    if _SECRET_NAME.search(name) and "://" not in value and value != parameter.default:
        keep_secret(value)
    is_version = re.fullmatch(r"v?\d{1,4}(\.\d{1,4})+(\.?[a-z]{1,4}\d{1,3})?", value)
    return value if value == parameter.default or is_version else GivenText(value)


def note_secrets(rendered: str, values: Iterable[object]) -> None:
    """Keep secret each given value that a template has put in a masked part of an address."""
    if "://" in rendered or "@" in rendered:
        for value in values:
            if isinstance(value, GivenText) and "://" not in value:
                keep_if_masked(value, rendered.replace(quote(value), value))
