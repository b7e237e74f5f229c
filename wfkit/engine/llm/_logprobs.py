"""Confidence from the tokens that spell the final answer's label, or none.

A server's tokens may hold reasoning, fences and end marks that the reply's text lacks. They may
split a character, and may be raw pieces of the vocabulary. So they are matched as bytes.
"""

import json
import math
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import accumulate, pairwise
from typing import NamedTuple

from wfkit.engine.llm._parse import listed_label, without_thoughts
from wfkit.models._protocol import Reply

_NO_LOGPROB = -9999
_CHARACTER = re.compile(r"(?is)\\ud[89ab]..\\u....|\\u....|\\.|.")
_END_MARKS = re.compile(rb"<(?!/think>)[^<>]*>|```")
_NOT_A_LETTER = re.compile(rb"[^A-Za-z0-9]")
_ESCAPED_BYTES = re.compile(r"<0x([0-9A-F]{2})>|(?:bytes:)?((?:\\x[0-9a-f]{2})+)")
# Byte-level vocabularies show a printable byte as itself, and the others as U+0100 onwards.
_PRINTABLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
_BYTE_OF = {chr(byte): byte for byte in _PRINTABLE} | {
    chr(0x100 + n): byte for n, byte in enumerate(sorted(set(range(256)).difference(_PRINTABLE)))
}


class _WrittenLabel(NamedTuple):
    """How the answer's text gives its label."""

    key: re.Pattern[bytes] | None
    """What stands before it, or None if the label is the whole answer."""
    deciding: bytes
    """The label, up to the character that rules out every other one."""
    rest: bytes


def logprob_confidence(
    reply: Reply, label: str, labels: Collection[str], name: str = "label"
) -> float | None:
    """The probability of the label's tokens, up to the one that rules out every other label.

    Later tokens are all but forced, and counting them would only penalise long names. `name` is
    the key under which the reply gives it.
    """
    return _confidence(reply, _written_label(reply.text, label, labels, name))


def tags_confidence(reply: Reply, name: str) -> float | None:
    """The probability of all the tokens of the list under the key `name`, brackets included."""
    if (found := _after_key(_answer_in(reply.text), name)) is None:
        return None
    key, answer = found
    try:
        _, end = json.JSONDecoder().raw_decode(answer)
    except ValueError:
        return None
    return _confidence(reply, _WrittenLabel(key, _encoded(answer[:end]), _encoded(answer[end:])))


def _confidence(reply: Reply, written: _WrittenLabel | None) -> float | None:
    if written is None or not reply.logprobs:
        return None
    for pieces in _readings(reply):
        start = _start_of(written, b"".join(pieces))
        if start is not None:
            logprobs = [logprob for _, logprob in reply.logprobs]
            return _probability(pieces, logprobs, start, start + len(written.deciding))
    return None


def _answer_in(text: str) -> str:
    return text if text.startswith("{") else without_thoughts(text)


@lru_cache(maxsize=64)
def _keys(name: str) -> tuple[re.Pattern[bytes], re.Pattern[bytes]]:
    """The first cannot occur inside a JSON string. The second is for JSON that was repaired."""
    spellings = (json.dumps(name, ensure_ascii=escaped)[1:-1] for escaped in (False, True))
    either = b"|".join(re.escape(_encoded(spelling)) for spelling in spellings)
    return (
        re.compile(rb'(?i)(?<!\\)"(?:%b)"\s*:\s*"?\s*' % either),
        re.compile(rb"""(?i)(?<!\w)(?:%b)'?\s*:\s*["']?\s*""" % either),
    )


def _after_key(answer: str, name: str) -> tuple[re.Pattern[bytes], str] | None:
    """How the key is written, and all that follows it. None unless it stands exactly once."""
    encoded = _encoded(answer)
    key = next((key for key in _keys(name) if key.search(encoded)), None)
    if key is None or len(parts := key.split(encoded)) != 2:
        return None
    return key, parts[1].decode()


def _written_label(
    text: str, label: str, labels: Collection[str], name: str
) -> _WrittenLabel | None:
    answer, key = _answer_in(text), None
    if listed_label(answer, labels) != label:
        if (found := _after_key(answer, name)) is None:
            return None
        key, answer = found
    own = label.strip().casefold()
    others = [other.strip().casefold() for other in labels if other != label]
    spelt = ""
    for character in _CHARACTER.finditer(answer):
        spelt += _unescaped(character[0]).casefold()
        if not any(other.startswith(spelt) for other in others):
            if not (own.startswith(spelt) or spelt.startswith(own)):
                return None
            end = character.end()
            return _WrittenLabel(key, _encoded(answer[:end]), _encoded(answer[end:]))
    # A bare label that begins another one is decided by the end of the reply, which has no token.
    return None


def _unescaped(character: str) -> str:
    with suppress(ValueError):
        return str(json.loads(f'"{character}"'))
    return character


def _encoded(text: str) -> bytes:
    return text.encode(errors="replace")


def _readings(reply: Reply) -> Iterator[list[bytes]]:
    """Each token's bytes, in each of the ways in which servers spell tokens."""
    tokens = [token for token, _ in reply.logprobs or ()]
    if reply._token_sizes and len(reply._token_sizes) == len(tokens):
        joined = _encoded("".join(tokens))
        yield [joined[a:b] for a, b in pairwise(accumulate(reply._token_sizes, initial=0))]
    yield list(map(_encoded, tokens))
    yield list(map(_sentence_piece, tokens))
    yield list(map(_byte_level_piece, tokens))


def _sentence_piece(token: str) -> bytes:
    if found := _ESCAPED_BYTES.fullmatch(token):
        return bytes.fromhex((found[1] or found[2]).replace("\\x", ""))
    return _encoded(token.replace("\u2581", " "))


def _byte_level_piece(token: str) -> bytes:
    if set(token) <= _BYTE_OF.keys():
        return bytes(_BYTE_OF[character] for character in token)
    return _encoded(token)


def _start_of(written: _WrittenLabel, joined: bytes) -> int | None:
    """Where the answer's label begins in the joined tokens. The answer comes after any draft."""
    if written.key is None:
        before, found, after = joined.rpartition(written.deciding + written.rest)
        return len(before) if found and not _END_MARKS.sub(b"", after).strip() else None
    start = max((found.end() for found in written.key.finditer(joined)), default=None)
    if start is None or not joined.startswith(written.deciding, start):
        return None
    # Servers drop or garble some tokens. But words that the answer lacks show this to be a draft.
    after = _END_MARKS.sub(b"", joined[start + len(written.deciding) :])
    expected = iter(written.rest)
    return start if all(letter in expected for letter in _NOT_A_LETTER.sub(b"", after)) else None


def _probability(
    pieces: Sequence[bytes], logprobs: Sequence[float], start: int, stop: int
) -> float | None:
    total, position = 0.0, 0
    for piece, logprob in zip(pieces, logprobs, strict=True):
        # An empty token holds the first bytes of the character at its position.
        if position < stop and position + max(len(piece), 1) > start:
            if not logprob > _NO_LOGPROB:
                return None
            total += logprob
        position += len(piece)
    return math.exp(min(total, 0.0))
