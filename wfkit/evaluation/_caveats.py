"""What a reader must know before trusting an evaluation's figures."""

import re
from collections.abc import Mapping, Sequence
from itertools import islice
from math import isnan
from typing import Any

import numpy as np

from wfkit._errors import counted, listing
from wfkit.evaluation._scored_runs import ScoredRuns
from wfkit.evaluation.analysis._confidence import confidence_warning
from wfkit.evaluation.runner._case_script import ANY
from wfkit.evaluation.runner._outcome import Outcome
from wfkit.models._tokens import prompt_text

_NUMBER = re.compile(r"(?i)(label[ _]?)?-?\d+(\.\d+)?")
_TRACES_READ = 20


def caveats(scored: ScoredRuns, outcomes: Sequence[Outcome]) -> list[str]:
    notes = ["These figures are simulated: a mock answered."] if scored.simulated else []
    for model in scored.runner.models.values():
        notes += model._notes
        if not model.can_write:
            notes.append(
                f"Model {model.name} can only classify, so it runs no writing or checking steps."
            )
    notes += _unlabelled_notes(scored, outcomes)
    notes += _ticket_notes(outcomes, "case" if scored.runner.case_setup.scripted else "ticket")
    notes += _number_label_notes(scored, outcomes)
    notes += _set_up_notes(scored, outcomes) + _script_notes(scored, outcomes)
    return list(dict.fromkeys(notes + _policy_notes(scored, outcomes)))


def _unlabelled_notes(scored: ScoredRuns, outcomes: Sequence[Outcome]) -> list[str]:
    if len(scored.labelled) == len(scored.truths):
        return []
    rows = {o.row for o in outcomes}
    unlabelled = [o for o in outcomes if not scored.truths[o.row]]
    labelled = len(rows) - len({o.row for o in unlabelled})
    if labelled:
        notes = [
            f"Accuracy, errors and total cost are measured on the {labelled:,} of "
            f"{counted(len(rows), 'ticket')} with a label, and the rest on all. Labels that "
            "reviewers or anyone else chose to give are no random sample, and then neither those "
            "figures nor a certificate holds for the other tickets."
        ]
    else:
        notes = ["No ticket has a label, so accuracy, errors and total cost are unknown."]
    notes.append("The running cost is that of the model and the people, without errors.")
    if asked := [o for o in unlabelled if o.asked_person]:
        note = "For an unlabelled ticket the simulated reviewer accepts the model's label."
        if guessed := {o.row for o in asked if o.predicted is None}:
            note += f" For {counted(len(guessed), 'ticket')} with none, it took the first option."
        notes.append(note)
    if scored.scores and unlabelled:
        notes.append(
            'Scorers see an unlabelled ticket with the label "". One that needs the true label '
            "should return None for it."
        )
    return notes


def _number_label_notes(scored: ScoredRuns, outcomes: Sequence[Outcome]) -> list[str]:
    """A language model cannot know what label 3 stands for, unless its prompt says so."""
    numbers = sorted(filter(_NUMBER.fullmatch, scored.labels))
    readers = {
        role
        for role, model in scored.runner.models.items()
        if model.can_write and not model.simulated
    }
    if len(numbers) < 2 or not readers:
        return []
    for outcome in islice(outcomes, _TRACES_READ):
        for kind, _, _, call in outcome.run.events:
            if kind == "llm" and call["role"] in readers and _has_bare_numbers(call):
                return [
                    f"The labels are bare numbers ({listing(numbers, 3)}), which tell a language "
                    "model nothing. Give each a description, or use names."
                ]
    return []


def _has_bare_numbers(call: Mapping[str, Any]) -> bool:
    labels = call.get("labels") or ()
    lines = set(prompt_text(call["messages"][:1]).splitlines())
    bare = [label for label in labels if _NUMBER.fullmatch(label) and f"- {label}" in lines]
    return 2 * len(bare) > len(labels)


def _script_notes(scored: ScoredRuns, outcomes: Sequence[Outcome]) -> list[str]:
    """A misspelt name would leave a case with the usual reviewer, or with no fault."""
    named = {name for script in scored.runner.scripts for name in (*script.answers, *script.faults)}
    if not named:
        return []
    tools = {e.data["tool"] for o in outcomes for e in o.run.events if e.kind == "tool"}
    unmet = sorted(named - tools - {ANY, "doubt", *scored.runner.flow._nodes})
    return [f"Answers or faults name {listing(unmet)}, which no run called."] if unmet else []


def _policy_notes(scored: ScoredRuns, outcomes: Sequence[Outcome]) -> list[str]:
    policy = scored.runner.flow._policy
    if policy is None:
        return []
    models, requests = scored.identities, scored.requests(outcomes)
    return [note for asked in requests for note in policy._differences(asked, models)]


def _is_unrated(o: Outcome) -> bool:
    return bool(o.region.gates) and not o.scores and o.predicted is not None and isnan(o.confidence)


def _needs_a_note(o: Outcome) -> bool:
    signs = o.error or o.fell_back or o.provider_failed or o.note or o.bad_replies or o.rescaled
    return bool(signs) or _is_unrated(o)


def _ticket_notes(outcomes: Sequence[Outcome], noun: str) -> list[str]:
    outcomes = [o for o in outcomes if _needs_a_note(o)]
    stopped = [o for o in outcomes if o.error]
    rescued = [o for o in outcomes if o.fell_back]
    cause = f" The first cause: {rescued[0].note}" if rescued and rescued[0].note else ""
    went_on = [o for o in outcomes if o.model_error and not o.error]
    first = went_on[0].model_error if went_on else ""
    noted: dict[str, list[Outcome]] = {}
    for outcome in outcomes:
        if outcome.note and not outcome.fell_back:
            noted.setdefault(f"had this note: {outcome.note}", []).append(outcome)
    problems = {
        f"got an answer from the fallback, which these figures include.{cause}": rescued,
        f"went on, or to a person, after a model call failed. The first: {first}": went_on,
        "got a refusal from a content filter or the model, and so no answer.": [
            o for o in outcomes if o.refused
        ],
        **noted,
        f"did not complete. The first: {stopped[0].error if stopped else ''}": stopped,
        "got a reply that could not be used.": [o for o in outcomes if o.bad_replies],
        "got a confidence as a percentage, which was rescaled.": [
            o for o in outcomes if o.rescaled
        ],
        "got a label with no usable confidence, which passes no gate.": [
            o for o in outcomes if _is_unrated(o)
        ],
    }
    return [
        f"{counted(len({o.row for o in found}), noun)} {problem:.400}"
        for problem, found in problems.items()
        if found
    ]


def _set_up_notes(scored: ScoredRuns, outcomes: Sequence[Outcome]) -> list[str]:
    notes = []
    if any(isnan(scored.scoring.llm_cost(o)) for o in outcomes):
        notes.append(
            "The model's cost is unknown: it has no listed price, or reports no tokens. Give "
            "a price per million tokens with price=(input, output) or --price IN,OUT."
        )
    confidence, right = np.full(len(scored.truths), np.nan), np.zeros(len(scored.truths), bool)
    for o in outcomes:
        if scored.truths[o.row] and not isnan(o.confidence):
            confidence[o.row], right[o.row] = o.confidence, o.predicted == scored.truths[o.row]
    rated = ~np.isnan(confidence)
    if warning := confidence_warning(confidence[rated], right[rated]):
        notes.append(warning)
    if all(o.label is None for o in outcomes) and not scored.needs_no_labels:
        notes.append('No run wrote ctx.state["label"], so every prediction counts as wrong.')
    routes = {scored.scoring.route_of(label) for label in set(scored.truths)}
    ended_right = (o for o in outcomes if o.label == scored.truths[o.row])
    if strays := {o.route for o in ended_right if o.route is not None} - routes:
        notes.append(
            f"No label maps to route {listing(sorted(map(str, strays)))}, which counts as "
            "misrouted. Give the evaluation the workflow's own table as routes."
        )
    if scored.stale:
        notes.append(f"{listing(scored.stale)} saw the old labels. Pass scorers= to score again.")
    outside = scored.scoring.out_of_scope
    if outside is not None and scored.labelled and outside not in scored.truths:
        notes.append(f'No ticket has the out-of-scope label "{outside}".')
    return notes
