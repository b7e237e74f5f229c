"""Asking a model for one label out of a list, and for any fields beside it."""

import json
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

from wfkit._errors import InputError, listing
from wfkit.engine._trace import Trace
from wfkit.engine.llm._fields import fields_in
from wfkit.engine.llm._guess import FieldGuess
from wfkit.engine.llm._guess import Guess as Guess
from wfkit.engine.llm._logprobs import logprob_confidence
from wfkit.engine.llm._parse import BadReply, verdict_in, without_thoughts
from wfkit.engine.llm._plain_label import plain_label
from wfkit.models._label_prompt import LabelPrompt
from wfkit.models._protocol import MOST_ALTERNATIVES, LabelChoice, Reply
from wfkit.models.fields._prompt import FieldsPrompt

_Ask = Callable[[str | None, list[dict[str, Any]], Mapping[str, Any], LabelChoice], Reply]

_ATTEMPTS = (1, 2, 3)


def voted(ask: Callable[[], Guess], votes: int, trace: Trace | None) -> Guess:
    """The commonest label wins, and its share is the confidence. So it goes for each field."""
    guesses = [ask() for _ in range(votes)]
    tally = Counter(guess.label for guess in guesses if guess.label is not None)
    if not tally:
        return guesses[0]
    (label, count), *losers = tally.most_common(1 + MOST_ALTERNATIVES)
    if trace is not None:
        trace.add("vote", {"label": label, "confidence": count / votes, "votes": dict(tally)})
    winner = next(guess for guess in guesses if guess.label == label)
    fields = winner.fields and {
        name: _voted_field([guess.fields[name] for guess in guesses if guess.fields], votes)
        for name in winner.fields
    }
    alternatives = tuple(loser for loser, _ in losers) or winner.alternatives
    return replace(winner, confidence=count / votes, alternatives=alternatives, fields=fields)


def _voted_field(guesses: Sequence[FieldGuess], votes: int) -> FieldGuess:
    values = (guess.value for guess in guesses if guess.value is not None)
    tally = Counter(value if isinstance(value, str) else tuple(value) for value in values)
    if not tally:
        return FieldGuess()
    (value, count), *losers = tally.most_common(1 + MOST_ALTERNATIVES)
    if isinstance(value, tuple):
        return FieldGuess(list(value), count / votes)
    return FieldGuess(value, count / votes, tuple(str(loser) for loser, _ in losers))


def example_turns(
    examples: Iterable[tuple[str, Guess]], labels: Collection[str]
) -> list[dict[str, Any]]:
    """Each example as a message and the reply that it should get."""
    turns = []
    for example in examples:
        match example:
            case (str(text), Guess(label, confidence, reason)) if label in labels:
                reply = {"label": label, "confidence": confidence, "reason": reason}
                turns += [
                    {"role": "user", "content": text},
                    {"role": "assistant", "content": json.dumps(reply, ensure_ascii=False)},
                ]
            case _:
                raise InputError(
                    "An example is a pair of a text and a wk.Guess(label, confidence, reason) "
                    f"with one of the labels {listing(labels)}, not {example!r:.80}."
                )
    return turns


def opinion(
    ask: _Ask,
    role: str | None,
    text: str,
    prompt: LabelPrompt | FieldsPrompt,
    trace: Trace,
    field: str | None = None,
    turns: Sequence[dict[str, Any]] = (),
) -> Guess:
    """Ask, and after a bad reply ask again with what was wrong, at most twice.

    `field` is given if the prompt's labels are that field's values. `turns` go before the text.
    """
    fields = prompt.fields if isinstance(prompt, FieldsPrompt) else ()
    choice = LabelChoice(text, prompt.labels, prompt.instructions, field, fields)
    system, schema = prompt.system, prompt.schema()
    user = text
    for attempt in _ATTEMPTS:
        messages = [
            {"role": "system", "content": system},
            *turns,
            {"role": "user", "content": user},
        ]
        reply = ask(role, messages, schema, choice)
        if reply.finish_reason == "refusal":
            reason = reply.text or "The model refused."
            trace.add("parse", {"label": None, "confidence": None, "reason": reason})
            return Guess(None, None, reason, reply.fallback)
        try:
            # A bad field must not cost the label, and a fallback may be unable to give fields.
            strict = attempt != _ATTEMPTS[-1] and reply.fallback is None
            return _read(reply, choice, strict, trace)
        except BadReply as bad:
            problem = str(bad)
        trace.add("parse", {"problem": problem})
        user = (
            f"Reply {attempt} could not be used, because {problem}. Answer again with only the "
            f"JSON object, for this message:\n\n{text}"
        )
    return Guess(None, None, f"No usable reply: {problem}.", reply.fallback)


def _read(reply: Reply, choice: LabelChoice, strict: bool, trace: Trace) -> Guess:
    if reply.finish_reason == "length":
        raise BadReply("it was too long and got cut off")
    logprobs = reply.logprobs
    try:
        label, confidence, rescaled, reason, alternatives = verdict_in(reply.text, choice.labels)
    except BadReply:
        words = without_thoughts(reply.text)
        # Broken JSON is not plain words, and words give no fields, so both are asked for again.
        is_plain = "{" not in words and not (choice.fields and strict)
        if not is_plain or (named := plain_label(words, choice.labels)) is None:
            raise
        label, confidence, rescaled, reason, alternatives = named, None, False, words, ()
        logprobs = None
    data: dict[str, Any] = {
        "label": label,
        "confidence": confidence,
        "reason": reason,
        "rescaled": rescaled,
    }
    if logprobs is not None:
        stated, confidence = confidence, logprob_confidence(reply, label, choice.labels)
        data |= {"confidence": confidence, "rescaled": False, "stated": stated}
    fields = None
    if choice.fields:
        fields = fields_in(reply, choice.fields, strict)
        data["fields"] = {name: asdict(guess) for name, guess in fields.items()}
    elif choice.field:
        data["field"] = choice.field
    trace.add("parse", data)
    return Guess(label, confidence, reason, reply.fallback, alternatives, fields)
