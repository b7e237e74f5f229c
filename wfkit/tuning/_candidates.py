"""The systems that `tune` weighs, and the choice among them. It sees only learning tickets."""

from collections.abc import Iterator, Mapping, Sequence
from math import isnan
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wfkit.evaluation.recommend._goal import Goal
from wfkit.models._protocol import Model
from wfkit.models.classifiers._terms import Rows
from wfkit.tuning._answers import Answers
from wfkit.tuning._combiner import Opinions, fit_baseline, fit_combiner
from wfkit.tuning._evidence import (
    ANSWER,
    EMBEDDINGS,
    WORDS,
    HeldOut,
    answer_evidence,
    count_confusions,
    label_numbers,
)
from wfkit.tuning._forecast import Forecast, HeldOutAnswers
from wfkit.tuning._predictor import Design, Task

_CASCADE_SHARES = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7)
_TIE = 0.01
"""Expected automation that differs by less than this is within the forecast's own noise."""
_PROMPT_NAMES = {"standard": "", "label": " (label only)", "examples": " (examples)"}


class TunedCandidate(NamedTuple):
    """A candidate, with how it did on the learning tickets when each was held out."""

    name: str
    task: Task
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
        task: Task,
        held_out: HeldOut,
        places: Rows,
        routes: Mapping[str, str],
        size: int,
        goal: Goal,
    ) -> None:
        """`size` is the number of certifying tickets."""
        self._task, self._size, self._goal = task, size, goal
        (self._evidence, self._truths), self._places = held_out, places
        self._labels = task.evidence.past.labels
        # Any answer that is none of the labels goes to a person, as an out-of-scope one does.
        self._names = np.array([*self._labels, task.out_of_scope], object)
        self._routes = np.array([routes.get(name, name) for name in self._names], object)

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
        said, truths, goal = opinions.label, self._truths, self._goal
        is_outside = self._names[said] == self._task.out_of_scope
        held_out = HeldOutAnswers(
            self._places,
            np.where(is_outside, 0, opinions.confidence),
            self._names[said],
            self._names[truths],
            self._routes[said],
            self._routes[truths],
        )
        forecast = Forecast(held_out, self._size, goal)
        share = cost = tokens = 0.0
        if answers is not None and asked is not None:
            share, cost = float(asked.mean()), float(answers.cost[asked].sum() / len(asked))
            tokens = share * answers.tokens
        return TunedCandidate(
            name,
            self._task,
            design,
            answers.llm if answers else None,
            float(np.mean(opinions.label == self._truths)),
            forecast,
            forecast.automation(goal.max_error or 0),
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
