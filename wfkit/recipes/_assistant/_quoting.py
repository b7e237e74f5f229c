"""The guided routes to documents and the web, which quote a passage that the model accepts."""

import re
from collections.abc import Callable, Iterator

from wfkit import Context, Tool
from wfkit.recipes._assistant._guided_prompts import RELEVANCE, REWORD, REWORD_EXAMPLES
from wfkit.recipes._assistant._routes import Masking, in_context

_PASSAGES_FOR_A_QUERY = 3
_HEADING = re.compile(r"\A#+ *(.*)\n*")


def by_quoting(route: str, search: Tool, masking: Masking) -> Callable[[Context], str]:
    """A node in which code searches, and the model says of each hit whether it is the answer."""

    def serve(ctx: Context) -> str:
        state, placeholders = ctx.state, masking(ctx)
        state["problem"] = "The search found no answer."
        for source, passage in _passages(ctx, search):
            shown = placeholders.mask(passage) if placeholders else passage
            guess = RELEVANCE.ask(ctx, f"Passage: {shown}\nQuestion: {state['request']}", "check")
            if guess.label != "yes":
                continue
            reply = f"{shown} ({source})"
            if ctx.passes(guess.confidence, "answer_threshold", label="yes"):
                state.update(answered_by=route, reply=reply, problem=None)
                return "remember"
            state["problem"] = f"It is not certain that this is the answer: {reply}"
        return "escalate"

    return serve


def _passages(ctx: Context, search: Tool) -> Iterator[tuple[str, str]]:
    """Each hit once, after its source, and with its heading as the start of its text."""
    seen = set()
    for query in _queries(ctx):
        for hit in ctx.call(search, query=query)[:_PASSAGES_FOR_A_QUERY]:
            text = hit["text"].strip()
            if _HEADING.sub("", text) and text not in seen:
                seen.add(text)
                yield hit.get("document") or hit["url"], _HEADING.sub(r"\1: ", text)


def _queries(ctx: Context) -> Iterator[str]:
    """The user's own words, and if those fail, the model's."""
    yield ctx.state["request"]
    found = ctx.extract(
        in_context(ctx.state),
        {"words": str},
        instructions=REWORD,
        examples=REWORD_EXAMPLES,
        role="reword",
        tries=1,
    )
    if found:
        yield found.value["words"]
