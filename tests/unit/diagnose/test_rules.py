"""What holds for all the rules at once."""

import re
from functools import cache

import pytest
from jinja2 import meta

from felloe.diagnose import advice, matching
from felloe.diagnose.phrases import phrases
from felloe.diagnose.rules import load_rules
from felloe.diagnose.sieve import SHORTEST
from tests.support.cli import ROOT
from tests.support.logs import CAUSED, SAMPLES, causes

RULES = load_rules() + load_rules("kinds")
# The causes that have only composed samples, each with why no real tool here writes its log.
NOT_CAUSED = {
    "code-signature-invalid": "macOS's loader",
    "duplicate-rpath": "macOS's loader",
    "macos-too-old": "macOS's loader",
    "malformed-export-trie": "macOS's loader",
    "missing-lc-uuid": "macOS's loader",
    "libarclite-missing": "Xcode",
    "xcode-missing": "Xcode",
    "developer-tools-damaged": "Xcode",
    "metal-plugin-mismatch": "tensorflow-metal loads only on macOS",
    "cuda-version-mismatch": "needs PyTorch for CUDA (several GB) and a toolkit of another major version",
    "python-probe-failed": "TensorFlow's Starlark writes it, and no package registry has that source",
    "tensorflow-git-version-unknown": "tensorflow-text's script writes it, and no registry has that source",
    "rules-python-root": "no package registry has rules_python",
    "rules-python-version-unknown": "no package registry has rules_python",
}
FOR_TENSORFLOW = (
    "metal-plugin-mismatch",
    "keras-3",
)  # Its plugin and its Keras, whatever the log calls them.


def advice_of(rule):
    return rule.message, rule.remedies, rule.by_hand, rule.in_recipe, rule.fix


@cache
def told():
    """The causes of every sample, and the advice of the rules that they came from."""
    used = set()

    def recording(rule, names, log):
        used.add(advice_of(rule))
        return advice.advise(rule, names, log)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(matching, "advise", recording)
        return [(text, cause) for _, text in SAMPLES for cause in causes(text)], used


def test_every_cause_has_a_real_log_or_a_reason():
    caused = {log.name.split(".")[0] for log in CAUSED}
    assert {rule.id for rule in RULES} - caused == set(NOT_CAUSED)


def test_every_message_and_fix_has_a_sample():
    _, used = told()
    assert [rule.message for rule in RULES if advice_of(rule) not in used] == []


def test_every_cause_is_documented():
    manual = (ROOT / "docs/reference/causes.md").read_text()
    assert set(re.findall(r"`([a-z0-9-]+)`", manual)) >= {rule.id for rule in RULES}


def test_tensorflow_and_bazel_are_blamed_only_where_the_log_has_them():
    found, _ = told()
    for text, cause in found:
        said = f"{cause.message} {cause.fix}".lower()
        if "tensorflow" in said and cause.id not in FOR_TENSORFLOW and not cause.id.startswith("tensorflow"):
            assert "tensorflow" in text.lower(), cause
        if "--copt=" in said or "--cxxopt=" in said:
            assert re.search(r"bazel|\.bzl|/BUILD|execroot|\(Exit ", text, re.IGNORECASE), cause


def test_advice_on_felloes_own_build_names_nothing_that_such_a_build_does_not_read():
    """It has none of the user's variables, programs or bazelrc, and no `bazel` outside `felloe shell`."""
    unread = (
        r"\bexport [A-Z]|use felloe build|\.bazelrc|brew install|--distdir|JAVA_HOME|Bazelisk|rustup | in CC"
    )
    unread += r"|(?<!`)\b(?-i:bazel) (--|build|query|fetch|clean|mod |shutdown)"
    found = {rule.id for rule in RULES if re.search(unread, rule.fix + rule.in_recipe, re.IGNORECASE)}
    assert found == set()


def test_rules_are_well_formed():
    ids = {rule.id for rule in RULES}
    for rule in RULES:
        assert rule.fix or rule.remedies or (rule.by_hand and rule.in_recipe)
        assert set(rule.explains) <= ids
        clues = phrases(rule.says + rule.hints + rule.guesses)
        for phrase in clues + phrases(
            rule.near + rule.about + rule.unless + rule.unless_near + rule.unless_then + rule.details
        ):
            assert not set("{}|") & set(phrase.words)
            assert phrase.words.count("...") <= 2  # Each one multiplies the work on a repetitive log.


def test_the_phrases_that_are_sought_in_the_whole_log_are_long():
    anchors = {one.anchor for rule in load_rules() for one in phrases(rule.says + rule.hints + rule.guesses)}
    assert min(map(len, anchors)) >= 6
    assert sum(len(anchor) < SHORTEST for anchor in anchors) <= 50  # Each costs a scan of its own.


def test_kinds_use_no_key_that_ranks_causes():
    assert [rule.id for rule in load_rules("kinds") if rule.guesses or rule.explains or rule.general] == []


def test_a_template_uses_only_words_that_its_rule_can_name():
    for rule in RULES:
        expressions = "".join(f"{{{{ {source} }}}}" for source in rule.remedies)
        text = rule.message + expressions + rule.by_hand + rule.in_recipe + rule.fix
        if "{" in text:
            used = meta.find_undeclared_variables(advice.environment().parse(text))
            kin = [other for other in RULES if advice_of(other) == advice_of(rule)]
            written = [words for one in kin for words in one.says + one.hints + one.guesses + one.details]
            assert used - {"log", "describe"} <= set(re.findall(r"%([a-z]+)[%=]", " ".join(written))), rule.id
