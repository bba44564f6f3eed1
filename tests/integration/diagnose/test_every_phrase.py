"""Each spelling of each phrase, as a log of its own, gives a message and a fix with no hole in them."""

import io
import re
from dataclasses import replace

from jinja2 import Undefined

from felloe.diagnose.advice import advise
from felloe.diagnose.evidence import LogEvidence
from felloe.diagnose.logs import windows
from felloe.diagnose.phrases import phrases
from felloe.diagnose.rules import load_rules
from felloe.execution.logs import Heading


def test_every_phrase_matches_its_own_words_and_fills_its_templates(monkeypatch):
    def printed(undefined):
        # A conditional with no `else` is undefined too, but has no name.
        assert undefined._undefined_name is None, (rule.id, phrase.words, undefined._undefined_name)
        return ""

    monkeypatch.setattr(Undefined, "__str__", printed)
    for rule in load_rules() + load_rules("kinds"):
        for phrase in phrases(rule.says + rule.hints + rule.guesses):
            words = phrase.words.removeprefix("^").removesuffix("$").replace("...", " x ")
            words = re.sub("#(?!error)", "1", words)
            (window,) = windows(io.BytesIO(re.sub(r"%[a-z]+%", "word", words).encode()))
            everywhere = range(len(window.squeezed))
            match = next(phrase.find(window, everywhere), None)
            assert match, (rule.id, phrase.words)
            for heading in (None, Heading(False, own_compiler=True), Heading(True, own_compiler=True)):
                log = LogEvidence(replace(window, heading=heading), match.span, everywhere)
                advice = advise(rule, match.names, log)
                assert advice.message
                assert advice.fix, (rule.id, phrase.words, heading)
                assert "Undefined" not in repr(advice.remedies), (rule.id, phrase.words)
