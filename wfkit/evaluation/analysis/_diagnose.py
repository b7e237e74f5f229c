"""`Diagnosis`: the faults of a workflow, each with its evidence and a next step."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from html import escape
from textwrap import fill
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wfkit._errors import InputError, printable
from wfkit.evaluation._scored_runs import ScoredRuns
from wfkit.evaluation.analysis._paired import LEVEL, mcnemar
from wfkit.evaluation.analysis._trace_faults import CHECKS, Found
from wfkit.evaluation.recommend._certify import certify
from wfkit.evaluation.runner._outcome import Outcome
from wfkit.models._protocol import LabelChoice, Model, Request, TicketRef
from wfkit.models._registry import model

Hits = NDArray[np.bool_]
"""For each labelled ticket, whether a model's label was right."""

_FAR_ABOVE = 0.2
_CLEAR_LEAD = 0.05
_HEADINGS = {
    "failed_runs": "Runs fail",
    "loop_limit": "A loop ran to the limit",
    "refusals": "Tickets are filtered or refused",
    "parse_failures": "Replies often cannot be parsed",
    "unreached_branch": "A branch is never reached",
    "volatile_prompt": "Prompts defeat the cache",
    "unvalidated_output": "Model output reaches the state unvalidated",
    "needless_review": "People get far more than the errors call for",
    "weak_model": "The model is no better than a free one",
}


class DiagnosedFault(NamedTuple):
    """One fault that the traces show, with its evidence and what to try."""

    kind: str
    evidence: str
    next_step: str


class Diagnosis(Sequence[DiagnosedFault]):
    """A list of faults, each with `kind`, `evidence` and `next_step`. Empty if none was found."""

    def __init__(self, faults: Sequence[DiagnosedFault], title: str) -> None:
        self._faults, self._title = list(faults), title

    def __getitem__(self, index):  # type: ignore[no-untyped-def]
        return self._faults[index]

    def __len__(self) -> int:
        return len(self._faults)

    def _entries(self) -> list[tuple[str, str, str]]:
        return [(_HEADINGS[kind], evidence, step) for kind, evidence, step in self._faults]

    @property
    def _headline(self) -> str:
        return f"{self._title}: {len(self) or 'no'} fault{'' if len(self) == 1 else 's'} found"

    def __repr__(self) -> str:
        lines = [self._headline]
        for heading, evidence, step in self._entries():
            text = f"{heading}. {evidence} Next: {step}"
            lines.append(fill(text, 100, initial_indent="- ", subsequent_indent="  "))
        return printable("\n".join(lines))

    def _repr_html_(self) -> str:
        from wfkit.display._html import page_html

        head = f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{escape(self._headline)}</b></p>'
        return printable(f"{head}{page_html('faults.html', faults=self._entries())}</div>")


def faults(
    scored: ScoredRuns,
    seen: Sequence[Outcome],
    current: Sequence[Outcome],
    max_error: float,
    rivals: Mapping[str, Hits],
    judge_threshold: bool = True,
) -> list[DiagnosedFault]:
    """`seen` are all the runs, at any setting. `current` has one for each ticket.

    Beside a recommendation, leave the threshold to that with `judge_threshold=False`.
    """
    seen, current = list(seen), _labelled(scored, current)
    found = {kind: check(scored, seen) for kind, check in CHECKS.items()}
    found["needless_review"] = _needless_review(scored, current, max_error, judge_threshold)
    found["weak_model"] = _weak_model(scored, current, rivals)
    return [
        DiagnosedFault(kind, evidence, step) for kind in found for evidence, step in found[kind]
    ]


def _labelled(scored: ScoredRuns, outcomes: Sequence[Outcome]) -> list[Outcome]:
    return [outcome for outcome in outcomes if scored.truths[outcome.row]]


def _needless_review(
    scored: ScoredRuns, outcomes: Sequence[Outcome], max_error: float, judge_threshold: bool
) -> Found:
    distinct, outside = set(scored.distinct), scored.scoring.out_of_scope
    kept = [o for o in outcomes if o.row in distinct and not (o.error or o.provider_failed)]
    if not sum(o.asked_person for o in kept) > _FAR_ABOVE * len(kept):
        return
    scores = [np.nan if o.predicted in (None, outside) else o.confidence for o in kept]
    safe = certify(scores, [o.predicted == scored.truths[o.row] for o in kept], max_error)
    if not safe.certified:
        return
    needless = [
        outcome
        for outcome, score in zip(kept, scores, strict=True)
        if outcome.asked_person and score >= safe.threshold
    ]
    if len(needless) > _FAR_ABOVE * len(kept):
        asks = Counter(e.node for o in needless for e in o.run.events if e.kind == "human")
        right = np.mean([o.predicted == scored.truths[o.row] for o in needless])
        gated = sum(
            any(e.kind == "gate" and not e.data["passed"] for e in o.run.events) for o in needless
        )
        if 2 * gated > len(needless) and not judge_threshold:
            return
        where = f', most from node "{asks.most_common(1)[0][0]}"' if asks else ""
        yield (
            f"{np.mean([o.asked_person for o in kept]):.0%} of tickets go to a person. For "
            f"{100 * max_error:g}% error the model's confidence calls for "
            f"{1 - (safe.auto_rate or 0):.0%}. It had the right label for {right:.0%} of the "
            f"{len(needless):,} extra ones{where}.",
            "Lower the threshold: sweep.recommend() says how far."
            if 2 * gated > len(needless)
            else "They passed the gate, so look at the rule or check that sends them on.",
        )


def _weak_model(
    scored: ScoredRuns, outcomes: Sequence[Outcome], rivals: Mapping[str, Hits]
) -> Found:
    answered = np.array([not (o.provider_failed or o.fell_back) for o in outcomes], bool)
    if not answered.any():
        return
    right = np.array([o.predicted == scored.truths[o.row] for o in outcomes])[answered]
    for name, all_hits in rivals.items():
        hits = all_hits[answered]
        lead = right.mean() - hits.mean()
        p = mcnemar(int((hits & ~right).sum()), int((right & ~hits).sum()))
        # With few tickets no lead is significant, which says nothing against a large one.
        if lead <= 0 or (p >= LEVEL and lead < _CLEAR_LEAD):
            doubt = " That gap could be chance." if lead and p >= LEVEL else ""
            yield (
                f"It is right on {right.mean():.1%} of tickets, and {name} on {hits.mean():.1%}."
                f"{doubt}",
                f"Describe the labels better or try a stronger model. Or use {name}, alone or as "
                "the first stage of a cascade.",
            )


def rival_hits(
    scored: ScoredRuns, outcomes: Sequence[Outcome], rivals: Sequence[str | Model]
) -> dict[str, Hits]:
    """How free classifiers do on these tickets. The evaluated model is no rival of its own."""
    own = {llm.name for llm in scored.runner.models.values()}
    outcomes = _labelled(scored, outcomes)
    tickets, menu = scored.tickets, _menu(scored, outcomes)
    ids, texts, found = tickets["id"].tolist(), tickets["text"].tolist(), {}
    for rival in rivals if scored.runner.models and outcomes and len(menu) > 1 else ():
        llm = model(rival) if isinstance(rival, str) else rival
        if not (isinstance(llm, Model) and llm._traits.free and not llm.can_write):
            raise InputError(
                f'Rivals are free classifiers such as "baseline", not {llm!r:.60}. For another '
                "model, evaluate it and use wk.compare."
            )
        if not (isinstance(rival, str) and llm.name in own):
            llm = llm._for_tickets(tickets.iloc[scored.labelled])
            refs = (TicketRef(ids[o.row], texts[o.row], o.row) for o in outcomes)
            found[llm.name] = np.array(
                [_label(llm, ref, menu) == scored.truths[ref.row or 0] for ref in refs]
            )
    return found


def _label(llm: Model, ticket: TicketRef, menu: Mapping[str, str]) -> object:
    reply = llm.complete(Request([], _choice=LabelChoice(ticket.text, menu), _ticket=ticket))
    return json.loads(reply.text)["label"] if reply.finish_reason == "stop" else None


def _menu(scored: ScoredRuns, outcomes: Sequence[Outcome]) -> dict[str, str]:
    """The true labels, with the descriptions that the workflow gave its own model."""
    menu = dict.fromkeys(sorted(set(scored.truths) - {""}), "")
    for event in (event for outcome in outcomes[:20] for event in outcome.run.events):
        if event.kind == "llm":
            for label in menu.keys() & (event.data.get("labels") or ()):
                prompt = event.data["messages"][0]["content"]
                menu[label] = prompt.partition(f"\n- {label}: ")[2].partition("\n")[0]
    return menu
