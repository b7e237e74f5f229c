"""Keyword rules: what a team had before it had a model."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import lru_cache

from wfkit._errors import BadSetUp, InputError, listing
from wfkit.models._protocol import (
    BaseClassifier,
    LabelChoice,
    Prediction,
    Request,
    TicketRef,
    runners_up,
)
from wfkit.tickets._duplicates import HAN, normalise

_FILLER_WORDS = (
    "a about an and any are as at be by can for from has have how i in is it its my no not of on "
    "or out that the their they this to was what when which who with you your"
)
_FILLER = frozenset(_FILLER_WORDS.split())
_LETTER = rf"[^\W_{HAN}]"

_Rule = tuple[str, str, re.Pattern[str], float]


class Keywords(BaseClassifier):
    """Chooses the label with the most keyword hits, and abstains when there is none.

    Without `rules`, the keywords are the words of each label's name and description. A word that
    several labels share is divided among them. Confidence is the winner's score over the sum of
    all scores plus one half: a ranking, not a probability.
    """

    name = "keywords"

    def __init__(self, rules: Mapping[str, Iterable[str]] | None = None) -> None:
        if rules is not None and not (
            isinstance(rules, Mapping)
            and all(isinstance(words, list | tuple | set) for words in rules.values())
        ):
            raise InputError('rules maps each label to a list, such as {"refund": ["money back"]}.')
        self._rules = {
            str(label): tuple(sorted(normalise(str(word)) for word in words))
            for label, words in (rules or {}).items()
        }

    def _fingerprint(self, request: Request) -> object:
        return [super()._fingerprint(request), self._rules]

    def _predict(self, choice: LabelChoice, ticket: TicketRef) -> Prediction:
        if self._rules and not choice.field and self._rules.keys().isdisjoint(choice.labels):
            raise BadSetUp(
                f"The keyword rules are for {listing(self._rules)}, but the workflow asks for one "
                f"of {listing(choice.labels)}."
            )
        keywords = tuple(
            (label, self._rules.get(label) or _words(label, description))
            for label, description in choice.labels.items()
        )
        text = normalise(choice.text)
        hits = [rule for rule in _compile(keywords) if rule[1] in text and rule[2].search(text)]
        if not hits:
            return Prediction(None, None, "No keyword matched.")
        scores: dict[str, float] = {}
        for label, _, _, weight in hits:
            scores[label] = scores.get(label, 0) + weight
        best = max(scores, key=scores.__getitem__)
        matched = listing(word for label, word, _, _ in hits if label == best)
        confidence = round(scores[best] / (sum(scores.values()) + 0.5), 4)
        others = runners_up(scores.items(), best)
        return Prediction(best, confidence, f"Matched {matched}.", alternatives=others)


@lru_cache(maxsize=4096)
def _words(label: str, description: str) -> tuple[str, ...]:
    """The words of a name and description. Chinese has no spaces, so it gives character pairs."""
    text = normalise(f"{re.sub(r'(?<=[a-z])(?=[A-Z])', ' ', label)} {description}")
    words = set(re.findall(f"{_LETTER}+", text))
    for run in re.findall(f"[{HAN}]+", text):
        words.update(run[i : i + 2] for i in range(max(len(run) - 1, 1)))
    return tuple(sorted(words - _FILLER or words))


@lru_cache(maxsize=32)
def _compile(keywords: tuple[tuple[str, tuple[str, ...]], ...]) -> list[_Rule]:
    shared = Counter(word for _, words in keywords for word in set(words))
    return [
        (label, word, _pattern(word), 1 / shared[word])
        for label, words in keywords
        for word in dict.fromkeys(words)
        if word
    ]


def _pattern(word: str) -> re.Pattern[str]:
    """Matches at the start of a word, so "crash" finds "crashed". A short word must be whole."""
    start = f"(?<!{_LETTER})" if re.match(_LETTER, word[0]) else ""
    end = f"(?!{_LETTER})" if re.match(_LETTER, word[-1]) and len(word) < 4 else ""
    return re.compile(start + re.escape(word) + end)
