"""The rules in causes/ and kinds/. phrases.py describes their phrases, and advice.py their messages."""

import tomllib
from functools import cache
from importlib import resources

import msgspec

_ADVICE_KEYS = ("message", "remedies", "by_hand", "in_recipe", "fix")


class Rule(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """How to recognise a cause, and what to advise. Of a cause's rules, the first that fits a line wins."""

    id: str
    message: str = ""  # Left out, this and the next four are those of the rule before.
    remedies: tuple[str, ...] = ()  # Expressions. Any one of them may cure it, and the best comes first.
    by_hand: str = ""  # Further advice where felloe did not run the build,
    in_recipe: str = ""  # where it did,
    fix: str = ""  # and in both cases.
    says: tuple[str, ...] = ()  # Any of these, outside a warning, shows the cause.
    hints: tuple[str, ...] = ()  # These suggest it, unless the log goes on to succeed.
    guesses: tuple[str, ...] = ()  # As hints, but given only if no other cause is, and after the kind.
    near: tuple[str, ...] = ()  # One of these must stand within a screenful.
    about: tuple[str, ...] = ()  # One of these must stand on the same lines.
    unless: tuple[str, ...] = ()  # None of these may stand on the same lines.
    unless_near: tuple[str, ...] = ()
    unless_then: tuple[str, ...] = ()  # None of these may follow: they show that the build went on.
    explains: tuple[str, ...] = ()  # Causes that are only symptoms of this one, wherever they stand.
    details: tuple[str, ...] = ()  # Optional phrases within a screenful, for the words that they name.
    warned: bool = False  # Its hints and guesses count even in a warning.
    general: bool = False  # It gives way to another rule for the same line, and lapses as a hint does.


class _RuleFile(msgspec.Struct, forbid_unknown_fields=True):
    """One file of rules."""

    rule: list[Rule]


@cache
def load_rules(folder: str = "causes") -> tuple[Rule, ...]:
    rules: list[Rule] = []
    for file in sorted((resources.files(__package__) / folder).iterdir(), key=lambda file: file.name):
        if file.name.endswith(".toml"):
            for rule in msgspec.convert(tomllib.loads(file.read_text("utf-8")), _RuleFile).rule:
                advice = {key: getattr(rule if rule.message else rules[-1], key) for key in _ADVICE_KEYS}
                rules.append(msgspec.structs.replace(rule, **advice))
    return tuple(rules)
