"""Faults that show in the traces. Each check yields (evidence, next step) for what it finds."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import date, timedelta
from typing import Any

from wfkit._errors import InputError, counted, listing
from wfkit.engine.llm._parse import BadReply, json_objects
from wfkit.evaluation._scored_runs import ScoredRuns
from wfkit.evaluation.analysis._examples import examples
from wfkit.evaluation.analysis._nodes import cycles, spelt
from wfkit.evaluation.runner._evaluation_runner import EvaluationRunner
from wfkit.evaluation.runner._outcome import Outcome
from wfkit.evaluation.runner._ticket_runs import GridLines, records_of
from wfkit.models._tokens import prompt_text
from wfkit.models.mocks._scripted import FunctionLLM

Found = Iterator[tuple[str, str]]

_OFTEN = 0.05
_FEWEST = 3
_MOST_READ = 500
_ROUTING_KEYS = ("label", "route", "confidence")
_MOMENT = re.compile(
    r"\d{4}[-/]\d\d[-/]\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?)?|\b\d\d:\d\d:\d\d\b"
    r"|\b[12]\d{9}(?:\.\d+|\d{3}|\d{9})?\b|\b[0-9a-f]{8}-?(?:[0-9a-f]{4}-?){3}[0-9a-f]{12}\b"
)


def _tickets(outcomes: Sequence[Outcome]) -> str:
    count = counted(len({outcome.row for outcome in outcomes}), "ticket")
    return f"{count}, such as {listing([outcomes[0].run.id])},"


def loop_limit(scored: ScoredRuns, outcomes: Sequence[Outcome]) -> Found:
    flow = scored.runner.flow
    stuck: dict[tuple[str, ...], list[Outcome]] = defaultdict(list)
    for outcome in outcomes:
        if outcome.status == "max_steps":
            turns = Counter(cycles(outcome.run, list(flow._nodes)))
            stuck[turns.most_common(1)[0][0] if turns else ()].append(outcome)
    for cycle, victims in stuck.items():
        evidence = f"{_tickets(victims)} hit the limit of {flow.max_steps} steps"
        if cycle:
            advice = "Count the tries in the state, and leave the loop for a person after a few."
            yield f"{evidence} in {spelt(cycle)}.", advice
        else:
            yield f"{evidence} without looping.", "Raise max_steps."


def failed_runs(scored: ScoredRuns, outcomes: Sequence[Outcome]) -> Found:
    failed: dict[str, list[Outcome]] = defaultdict(list)
    for outcome in outcomes:
        if outcome.status == "failed" and outcome.path:
            failed[outcome.path[-1]].append(outcome)
    for node, victims in failed.items():
        yield (
            f'{_tickets(victims)} failed at node "{node}". The first: {victims[0].error:.300}',
            "Read the trace with result.run(id). Mend the node, or give it an on_error exit.",
        )


def refusals(scored: ScoredRuns, outcomes: Sequence[Outcome]) -> Found:
    if refused := [outcome for outcome in outcomes if outcome.refused]:
        yield (
            f"{_tickets(refused)} got a refusal from a content filter or the model. Accuracy "
            "counts a ticket with no label as wrong.",
            "Read the trace with result.run(id). If the tickets are harmless, relax the "
            "provider's filter or use another model.",
        )


def parse_failures(scored: ScoredRuns, outcomes: Sequence[Outcome]) -> Found:
    if not any(outcome.bad_replies for outcome in outcomes):
        return
    parsed: Counter[str] = Counter()
    failed: dict[str, list[tuple[Outcome, str]]] = defaultdict(list)
    for outcome in outcomes:
        for kind, node, _, data in outcome.run.events:
            if kind == "parse":
                parsed[node] += 1
                if "problem" in data:
                    failed[node].append((outcome, data["problem"]))
    for node, failures in failed.items():
        share = len(failures) / parsed[node]
        if share >= _OFTEN and len({outcome.row for outcome, _ in failures}) >= _FEWEST:
            problem = Counter(problem for _, problem in failures).most_common(1)[0][0]
            yield (
                f'{share:.0%} of the replies to node "{node}" could not be used: '
                f"{_tickets([outcome for outcome, _ in failures])} got one, most often because "
                f"{problem}.",
                "Raise max_completion_tokens."
                if "cut off" in problem
                else 'Read those replies with result.run(id). Use output="json_schema" if the '
                "server has it, or a stronger model.",
            )


def unreached_branch(scored: ScoredRuns, outcomes: Sequence[Outcome]) -> Found:
    outcomes = examples(outcomes)
    visits = {node for outcome in outcomes for node in outcome.path}
    nodes = scored.runner.flow._nodes
    # A node at which a run failed chose no exit.
    forks = {n for o in outcomes for n in o.path[: -1 if o.error else None]}
    if not all(model.can_write for model in scored.runner.models.values()):
        # Such a model skips the steps that write and check on purpose.
        forks = {e.node for outcome in outcomes for e in outcome.run.events if e.kind == "gate"}
    missed: dict[str, list[str]] = defaultdict(list)
    named: set[str] = set()
    for fork in (name for name in nodes if name in forks):
        for target in nodes[fork].exits:
            if target in nodes and target not in visits and target not in named:
                missed[fork].append(target)
                named.add(target)
    for fork, targets in missed.items():
        yield (
            f'No ticket reached {listing(targets)}, although node "{fork}" could have led there.',
            "Nothing here tests that branch, which is usual for a rare label. If tickets should "
            "have taken it, check the condition and the spelling of its labels.",
        )


def volatile_prompt(scored: ScoredRuns, outcomes: Sequence[Outcome]) -> Found:
    """What a ticket's own columns or an earlier reply put in a prompt is the same in a rerun."""
    asked: Counter[str] = Counter()
    with_id: Counter[str] = Counter()
    moments: dict[str, list[str]] = defaultdict(list)
    if not any(
        model.can_write or not model._traits.free for model in scored.runner.models.values()
    ):
        return
    read = list({o.row: o for o in outcomes}.values())[:_MOST_READ]
    tickets = records_of(scored.tickets.iloc[[outcome.row for outcome in read]])
    for outcome, ticket in zip(read, tickets, strict=True):
        steady, seen = " ".join(map(str, ticket.values())), set()
        own_id = rf"(?<![\w.]){re.escape(ticket['id'])}(?!\w|\.\d)"
        for kind, node, _, data in outcome.run.events:
            if kind == "llm" and node not in seen:
                seen.add(node)
                prompt = prompt_text(data["messages"]).replace(ticket["text"], " ")
                asked[node] += 1
                with_id[node] += ticket["id"] in prompt and bool(re.search(own_id, prompt))
                fresh = [found for found in _MOMENT.findall(prompt) if found not in steady]
                if fresh:
                    moments[node].append(" ".join(fresh))
            steady += f" {data.get('reply', '')} {data.get('result', '')}"
    days = [date.today() + timedelta(shift) for shift in (-1, 0, 1)]
    today = re.compile("|".join(f"{day:%Y}.{day:%m}.{day:%d}" for day in days))
    for node, count in asked.items():
        found = moments[node]
        if len(found) >= 0.8 * count and (len(set(found)) > 1 or _is_now(found[0], today)):
            yield (
                f'The prompts of node "{node}" hold a time or a random id, such as '
                f"{listing(found[:1])}, so no cache could answer a rerun.",
                "Leave it out of the prompt, or take it from a column of the ticket.",
            )
        elif with_id[node] >= max(0.8 * count, _FEWEST):
            yield (
                f'The prompts of node "{node}" hold the ticket\'s id, so no cache could answer an '
                "equal ticket, or one exported with a new id.",
                "Leave the id out of the prompt.",
            )


def _is_now(moment: str, today: re.Pattern[str]) -> bool:
    """A fixed date in the instructions is harmless, unless it is today's or has seconds."""
    return bool(today.search(moment) or re.search(r"\d\d:\d\d:\d\d|^[12]\d{9}", moment))


def unvalidated_output(scored: ScoredRuns, outcomes: Sequence[Outcome]) -> Found:
    """A reply copied to a key that steers the route, by a node that lets anything through."""
    if not _raw_writes(examples(outcomes)):
        return
    known = {
        *scored.truths,
        *scored.scoring.routes,
        *scored.scoring.routes.values(),
        *scored.runner.flow._nodes,
    }
    named: set[str] = set()
    for (node, key), writes in _raw_writes(outcomes).items():
        strays = [(outcome, value) for outcome, value in writes if not _fits(key, value, known)]
        if node in named or not (strays or (writes and _lets_junk_in(scored, key, *writes[0]))):
            continue
        named.add(node)
        evidence = " It stored a made-up value too, when one ticket was run again with that."
        if strays:
            evidence = (
                f" {_tickets([outcome for outcome, _ in strays])} got a value that cannot be "
                f"right: {listing(dict.fromkeys(str(value) for _, value in strays), 3)}."
            )
        yield (
            f'Node "{node}" copies the model\'s reply to state["{key}"].{evidence}',
            "Use ctx.classify, which accepts only listed labels and asks again after a bad reply.",
        )


def _raw_writes(outcomes: Sequence[Outcome]) -> dict[tuple[str, str], list[tuple[Outcome, Any]]]:
    """For each node and routing key written after an unparsed reply, the values from that reply."""
    copied: dict[tuple[str, str], list[tuple[Outcome, Any]]] = defaultdict(list)
    for outcome in outcomes:
        raw: dict[str, str] = {}
        for kind, node, _, data in outcome.run.events:
            if kind == "llm" and data.get("labels") is None and "reply" in data:
                raw[node] = data["reply"]
            elif kind in ("parse", "human"):
                raw.pop(node, None)
            elif kind == "write" and data["key"] in _ROUTING_KEYS and node in raw:
                copies = copied[node, data["key"]]
                if _comes_from(data["new"], raw[node]):
                    copies.append((outcome, data["new"]))
    return copied


def _lets_junk_in(scored: ScoredRuns, key: str, outcome: Outcome, value: object) -> bool:
    """While a model behaves, a trace cannot show a check in the node's own code. So try it."""
    junk = -7.25 if key == "confidence" else "made-up"
    real = re.compile(rf"(?<!\w){re.escape(str(value))}(?!\w)", re.IGNORECASE)
    calls = (e.data for e in outcome.run.events if e.kind == "llm" and "reply" in e.data)
    replies = {repr(call["messages"]): real.sub(str(junk), call["reply"]) for call in calls}
    llm = FunctionLLM(lambda request: replies.get(repr(request.messages), ""))
    runner = scored.runner
    try:
        runner.check_live("be run again")
    except InputError:
        return False
    ticket, models = runner.tickets.iloc[[outcome.row]], dict.fromkeys(runner.models, llm)
    trial = EvaluationRunner(runner.flow, ticket, models, runner.options.in_process())
    gates = (e.data for e in outcome.run.events if e.kind == "gate")
    params = {gate["name"]: gate["threshold"] for gate in gates}
    trial.cover(GridLines([{**runner.flow.params, **params, **outcome.region.pins}]))
    writes = (e.data for e in trial.outcomes[0].run.events if e.kind == "write")
    return any(write["key"] == key and write["new"] == junk for write in writes)


def _comes_from(value: object, reply: str) -> bool:
    if isinstance(value, str) and value.strip().casefold() == reply.strip().casefold():
        return True
    try:
        return value is not None and any(value in found.values() for found in json_objects(reply))
    except BadReply:
        return False


def _fits(key: str, value: object, known: set[str]) -> bool:
    if key == "confidence":
        return isinstance(value, int | float) and 0 <= value <= 1
    return isinstance(value, str) and value in known


CHECKS: Mapping[str, Callable[[ScoredRuns, Sequence[Outcome]], Found]] = {
    check.__name__: check
    for check in (
        failed_runs,
        loop_limit,
        refusals,
        parse_failures,
        unreached_branch,
        volatile_prompt,
        unvalidated_output,
    )
}
