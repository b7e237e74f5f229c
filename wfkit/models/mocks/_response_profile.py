"""How a model answered in an evaluation, read from the traces, for a mock to imitate."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from statistics import fmean
from typing import Any, NamedTuple

from wfkit.models._protocol import Reply
from wfkit.models._tokens import prompt_text
from wfkit.models.mocks._mock_llm import VERDICTS

LabelSet = frozenset[str] | None
"""The labels that were offered, or None if text was asked for."""


class RecordedAnswer(NamedTuple):
    """A reply, and what was parsed from it."""

    reply: Reply
    """With the bill of any repairs too."""
    label: str | None = None
    confidence: float | None = None
    reason: str = ""
    fields: dict[str, dict[str, Any]] | None = None
    """By name, the value and the confidence of each field that came with the label."""


class ProfiledTicket(NamedTuple):
    """A ticket, and what each node was told when it asked for its label."""

    text: str
    truth: str
    right: bool
    confidence: float
    answers: dict[str, list[RecordedAnswer]]


class _Exchange(NamedTuple):
    """A question in a trace, with its answer."""

    node: str
    menu: LabelSet
    prompt: str
    answer: RecordedAnswer
    held: object
    """The label in the state at the time."""


class ResponseProfile:
    """A model's answers by ticket, by prompt and by the labels offered, and its checks' rates."""

    def __init__(self, tickets: Any, traces: Iterable[Iterable[Any]]) -> None:
        labels = set(tickets["label"])
        self.examples: list[ProfiledTicket] = []
        self.offered: set[str] = set()
        """The tickets' labels that the workflow knows."""
        self.by_prompt: dict[tuple[str, str], list[RecordedAnswer]] = defaultdict(list)
        """The answers to all other questions, by the ticket's text and the prompt."""
        self.by_menu: dict[LabelSet, list[RecordedAnswer]] = defaultdict(list)
        alarms: list[bool] = []
        catches: list[bool] = []
        rows = tickets[["text", "label", "correct", "confidence"]].fillna({"confidence": -1})
        for (text, truth, right, confidence), events in zip(rows.to_numpy(), traces, strict=True):
            example = ProfiledTicket(text, truth, bool(right), confidence, {})
            doubts: list[bool] = []
            for node, menu, prompt, answer, held in _exchanges(events):
                self.by_menu[menu].append(answer)
                is_check = menu == VERDICTS and not labels <= VERDICTS
                if menu and not is_check and not labels.isdisjoint(menu):
                    self.offered |= menu
                    example.answers.setdefault(node, []).append(answer)
                    continue
                self.by_prompt[text, prompt].append(answer)
                if is_check:
                    (alarms if held == truth else doubts).append(answer.label == "fail")
            catches += doubts[:1]
            if example.answers:
                self.examples.append(example)
        self.false_alarm = alarm = fmean(alarms or [0])
        self.catch = max(fmean(catches or [0]) - alarm, 0) / (1 - alarm) if alarm < 1 else 0.0


def _exchanges(events: Iterable[Any]) -> Iterator[_Exchange]:
    calls: list[Any] = []
    held = None
    for kind, node, _, data in events:
        if kind == "llm":
            calls.append(data)
        elif kind == "write" and data["key"] == "label":
            held = data["new"]
        written = kind == "llm" and not data["labels"]
        # A question that got no label ends with whatever the run does next.
        given_up = kind not in ("llm", "parse")
        if calls and (written or given_up or (kind == "parse" and "label" in data)):
            first, parsed = calls[0], data if kind == "parse" else {}
            answer = RecordedAnswer(
                _billed(calls),
                parsed.get("label"),
                parsed.get("confidence"),
                parsed.get("reason", ""),
                parsed.get("fields"),
            )
            menu = frozenset(first["labels"]) if first["labels"] else None
            yield _Exchange(node, menu, prompt_text(first["messages"]), answer, held)
            calls = []


def _billed(calls: list[Any]) -> Reply:
    def total(key: str) -> Any:
        parts = [call[key] for call in calls if key in call]
        return None if None in parts else sum(parts)

    summed = ("input_tokens", "output_tokens", "cached_tokens", "cost", "seconds")
    text, finish_reason = calls[-1].get("reply", ""), calls[-1].get("finish_reason", "refusal")
    return Reply(text, finish_reason, **{name: total(name) for name in summed})
