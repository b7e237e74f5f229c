"""Asking a model for one label out of a list."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from wfkit.engine._trace import Trace
from wfkit.engine.llm._logprobs import logprob_confidence
from wfkit.engine.llm._parse import BadReply, verdict_in
from wfkit.models._label_prompt import LabelPrompt
from wfkit.models._protocol import LabelChoice, Reply

_Ask = Callable[[str | None, list[dict[str, Any]], Mapping[str, Any], LabelChoice], Reply]

_ATTEMPTS = (1, 2, 3)


@dataclass(frozen=True, slots=True)
class Guess:
    """A model's opinion. With no usable reply, `label` and `confidence` are None."""

    label: str | None
    confidence: float | None
    reason: str = ""
    fallback: str | None = None
    """The name of the fallback model, if the opinion is its own."""


def voted(ask: Callable[[], Guess], votes: int, trace: Trace) -> Guess:
    """The commonest label wins, and its share is the confidence."""
    guesses = [ask() for _ in range(votes)]
    tally = Counter(guess.label for guess in guesses if guess.label is not None)
    if not tally:
        return guesses[0]
    label, count = tally.most_common(1)[0]
    trace.add("vote", {"label": label, "confidence": count / votes, "votes": dict(tally)})
    return replace(next(g for g in guesses if g.label == label), confidence=count / votes)


def opinion(ask: _Ask, role: str | None, text: str, prompt: LabelPrompt, trace: Trace) -> Guess:
    """Ask, and after a bad reply ask again with what was wrong, at most twice."""
    choice, system = LabelChoice(text, prompt.labels, prompt.instructions), prompt.system
    schema = prompt.schema()
    user = text
    for attempt in _ATTEMPTS:
        messages = [{"role": "system", "content": system}, {"role": "user", "content": user}]
        reply = ask(role, messages, schema, choice)
        if reply.finish_reason == "refusal":
            reason = reply.text or "The model refused."
            trace.add("parse", {"label": None, "confidence": None, "reason": reason})
            return Guess(None, None, reason, reply.fallback)
        try:
            return _read(reply, prompt.labels, trace)
        except BadReply as bad:
            problem = str(bad)
        trace.add("parse", {"problem": problem})
        user = (
            f"Reply {attempt} could not be used, because {problem}. Answer again with only the "
            f"JSON object, for this message:\n\n{text}"
        )
    return Guess(None, None, f"No usable reply: {problem}.", reply.fallback)


def _read(reply: Reply, labels: Mapping[str, str], trace: Trace) -> Guess:
    if reply.finish_reason == "length":
        raise BadReply("it was too long and got cut off")
    label, confidence, rescaled, reason = verdict_in(reply.text, labels)
    data = {"label": label, "confidence": confidence, "reason": reason, "rescaled": rescaled}
    if reply.logprobs is not None:
        stated, confidence = confidence, logprob_confidence(reply, label, labels)
        data |= {"confidence": confidence, "rescaled": False, "stated": stated}
    trace.add("parse", data)
    return Guess(label, confidence, reason, reply.fallback)
