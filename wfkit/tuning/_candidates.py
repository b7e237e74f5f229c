"""The systems that `tune` weighs, and the choice among them. It sees only learning tickets."""

from collections.abc import Callable, Iterator, Sequence
from math import isnan
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wfkit.models._protocol import Model
from wfkit.models.classifiers._terms import Floats, Rows
from wfkit.tuning._answers import Answers
from wfkit.tuning._combiner import Opinions, fit_baseline, fit_combiner
from wfkit.tuning._evidence import (
    ANSWER,
    EMBEDDINGS,
    WORDS,
    Evidence,
    answer_evidence,
    count_confusions,
    label_numbers,
)
from wfkit.tuning._forecast import Forecast
from wfkit.tuning._model import Design
from wfkit.tuning._options import TuningOptions

_CASCADE_SHARES = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7)
_TIE = 0.01
"""Expected automation that differs by less than this is within the forecast's own noise."""
_PROMPT_NAMES = {"standard": "", "label": " (label only)", "examples": " (examples)"}


class TunedCandidate(NamedTuple):
    """A candidate, with how it did on the learning tickets when each was held out."""

    name: str
    design: Design
    llm: Model | None
    accuracy: float
    forecast: Forecast
    expected_auto: float
    llm_share: float
    """Of the tickets, those that the language model is asked about."""
    llm_cost: float
    llm_tokens: float
    """These two are per ticket. The cost is NaN if it is unknown."""


class CandidateBuilder:
    """Builds each candidate from held-out evidence, and forecasts what it would certify."""

    def __init__(
        self,
        evidence: Evidence,
        truths: Rows,
        labels: Sequence[str],
        route_of: Callable[[str], str],
        size: int,
        options: TuningOptions,
    ) -> None:
        """`size` is the number of certifying tickets."""
        self._evidence, self._truths, self._labels = evidence, truths, labels
        self._size, self._options = size, options
        kinds = [route_of(label) if options.error == "route" else label for label in labels]
        self._kinds = np.array([*kinds, None], object)
        """What counts as the same answer, by a label's number."""

    def candidates(self, answers: Sequence[Answers]) -> list[TunedCandidate]:
        evidence, truths = self._evidence, self._truths
        kinds: dict[str, Sequence[str]] = {"words": WORDS}
        if EMBEDDINGS[0] in evidence:
            kinds["words + embeddings"] = WORDS + EMBEDDINGS
        fits = {"baseline": fit_baseline(evidence, truths)}
        fits |= {name: fit_combiner(evidence, among, truths) for name, among in kinds.items()}
        found = [self._judged(name, Design(fit), said) for name, (fit, said) in fits.items()]
        # Each model is combined with all the local evidence.
        richest = list(kinds)[-1]
        for asked in answers:
            found += self._with_model(asked, richest, Design(fits[richest][0]), fits[richest][1])
        return found

    def _with_model(
        self, answers: Answers, local_name: str, local: Design, local_opinions: Opinions
    ) -> Iterator[TunedCandidate]:
        name, truths = answers.llm.name + _PROMPT_NAMES[answers.prompt], self._truths
        said, everyone = (
            label_numbers(list(answers.label), self._labels),
            np.ones(len(truths), bool),
        )
        own = Opinions(said, answers.confidence)
        yield self._judged(name, Design(prompt=answers.prompt), own, answers, everyone)

        assert local.local
        confusions = count_confusions(said, truths, len(self._labels))
        evidence = self._evidence | answer_evidence(said, answers.confidence, confusions, truths)
        combined, opinions = fit_combiner(evidence, (*local.local.kinds, *ANSWER), truths)
        design = Design(prompt=answers.prompt, combined=combined, confusions=confusions)
        yield self._judged(f"{local_name} + {name}", design, opinions, answers, everyone)

        def cascade(share: float) -> TunedCandidate:
            limit = float(np.quantile(local_opinions.confidence, share))
            asked = local_opinions.confidence < limit
            mixed = (np.where(asked, *pair) for pair in zip(opinions, local_opinions, strict=True))
            staged = design._replace(local=local.local, ask_below=limit)
            title = f"{local_name}, then {name} if unsure"
            return self._judged(title, staged, Opinions(*mixed), answers, asked)

        yield choose([cascade(share) for share in _CASCADE_SHARES], _TIE / 2)

    def _judged(
        self,
        name: str,
        design: Design,
        opinions: Opinions,
        answers: Answers | None = None,
        asked: NDArray[np.bool_] | None = None,
    ) -> TunedCandidate:
        right = self._kinds[opinions.label] == self._kinds[self._truths]
        labels = np.array([*self._labels, self._options.out_of_scope], object)
        # Any answer that is none of the labels goes to a person, as an out-of-scope one does.
        outside = labels[opinions.label] == self._options.out_of_scope
        confidence: Floats = np.where(outside, 0, opinions.confidence)
        forecast = Forecast(confidence, right, self._size, self._options.delta)
        share = cost = tokens = 0.0
        if answers is not None and asked is not None:
            share, cost = float(asked.mean()), float(answers.cost[asked].sum() / len(asked))
            tokens = share * answers.tokens
        return TunedCandidate(
            name,
            design,
            answers.llm if answers else None,
            float(np.mean(opinions.label == self._truths)),
            forecast,
            forecast.automation(self._options.max_error),
            share,
            cost,
            tokens,
        )


def choose(candidates: Sequence[TunedCandidate], tie: float = _TIE) -> TunedCandidate:
    """The cheapest of those that are expected to certify about as much as the best."""
    best = max(candidate.expected_auto for candidate in candidates)
    close = [c for c in candidates if c.expected_auto >= best - min(tie, best / 10)]
    priced = not any(isnan(candidate.llm_cost) for candidate in close)

    def rank(candidate: TunedCandidate) -> tuple[float, ...]:
        cost = candidate.llm_cost if priced else 0.0
        use = candidate.llm_tokens, candidate.llm_share
        return cost, *use, -candidate.expected_auto, -candidate.accuracy

    return min(close, key=rank)
