"""Noticing what a server does without saying so."""

import re
from math import log2

from wfkit._errors import listing
from wfkit.models._protocol import CUT_BY_SERVER, BaseWrapper, Model, Reply, Request
from wfkit.models._tokens import prompt_text

_REPEATED = re.compile(r"(\W|_)\1+")
_CHINESE = re.compile("[\u3400-\u9fff]")
_SMALLEST_CONTEXT = 500
_MOST_CHARS_PER_TOKEN, _MOST_AT_A_LIMIT = 7, 5
_NEAR_A_LIMIT = 4


class ServerNotes(BaseWrapper):
    """Notes a prompt that the server has cut, and another model behind the same name.

    It sits outside the cache, so that old replies are compared with new ones.
    """

    def _wrap(self, inner: Model) -> None:
        super()._wrap(inner)
        self._first_seen: dict[str, str] = {}

    def complete(self, request: Request) -> Reply:
        reply = self.inner.complete(request)
        if reply._served and (served := reply._served["model"]):
            first = self._first_seen.setdefault(self.name, served)
            if served != first:
                reply = reply._noted(
                    f"The model behind {self.name} has changed, so these figures mix "
                    f"{listing(sorted([first, served]))}. Delete the older one's replies with: "
                    f"wfkit cache prune --model {self.name}"
                )
        if _was_cut(request, reply.input_tokens or 0):
            return reply._noted(CUT_BY_SERVER)
        return reply


def _was_cut(request: Request, counted: int) -> bool:
    """Whether the prompt is longer than any tokenizer could fit in the tokens that were counted."""
    if counted < _SMALLEST_CONTEXT:
        return False
    # A count at a power of two is likely to be the context's length, so less evidence will do.
    limit = 2 ** round(log2(counted))
    at_a_limit = abs(counted - limit) <= _NEAR_A_LIMIT
    room = counted * (_MOST_AT_A_LIMIT if at_a_limit else _MOST_CHARS_PER_TOKEN)
    # A part of a message may be a picture, whose size says nothing about its tokens.
    text = prompt_text(m for m in request.messages if isinstance(m.get("content"), str))
    if len(text.encode(errors="replace")) <= room:
        return False
    # One token holds a whole run of spaces or dashes. A Chinese character is worth three letters.
    text = _REPEATED.sub(r"\1", text)
    return len(text) + 2 * len(_CHINESE.findall(text)) > room
