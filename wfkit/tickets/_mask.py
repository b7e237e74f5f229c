"""Masking emails, phone numbers, card numbers and Chinese id numbers."""

import re
from typing import Any

from wfkit._errors import InputError
from wfkit.tickets._duplicates import HAN

# One character for one, so that a match in the folded text has the same place in the original.
_FOLD = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_FOLD |= dict.fromkeys(map(ord, "\u00a0\u2009\u202f\u3000"), ord(" "))
_FOLD |= dict.fromkeys(map(ord, "\u2010\u2011\u2012\u2013\u2014"), ord("-"))
_TEN_DIGITS = 1e9
_LETTER = "A-Za-z0-9À-ɏ"
_BIRTHDAY = r"\d\d(?:0[1-9]|1[0-2])(?:[0-2]\d|3[01])"
# Only between longer groups, or the columns of a pasted table would run together.
_WIDE_GAP = r"(?<=\d\d)(?:[ ]{2}|\t|[ ]-[ ]|[ ]/[ ])(?=\d{3})|/(?=\d{6})"
_FOUND = re.compile(
    rf"""
      (?P<EMAIL>(?:(?<![{_LETTER}._%+-])[{_LETTER}._%+-]+(?:'[{_LETTER}._%+-]+)?(?:@|%40)
                  |[{HAN}]{{1,4}}@)
                [{_LETTER}-]+(?:\.[{_LETTER}-]+)*\.[A-Za-z]{{2,}})
    | (?<!\d)(?:
        (?P<ID>[1-8]\d{{5}}[ -]?(?:19|20){_BIRTHDAY}[ -]?\d{{3}}[\dXx]
              |[1-8]\d{{5}}{_BIRTHDAY}\d{{3}})
      | (?P<kept>
            (?:19|20)\d\d[-/.][01]?\d[-/.][0-3]?\d | [0-3]?\d[-/.][0-3]?\d[-/.](?:19|20)\d\d
          | (?:19|20)\d\d[ -](?:19|20)\d\d(?![ -]?\d)
          | (?:\d{{1,3}}\.){{3}}\d{{1,3}}(?!\.\d) | 0\.\d+ | \d\.\d+[eE][-+]?\d\d
        )
      | (?P<digits>
            (?:\+\d{{1,3}}[ .-]?)?\d{{2,4}}(?:\.\d{{2,4}}){{2,4}}
          | (?:\(?\+|\((?=\d+\)))?\d+(?:(?:\)[ -]?|[ ]?\((?=\d+\))|[ -]|{_WIDE_GAP})\d+)*
        )
      )(?!\d)
    """,
    re.VERBOSE,
)


def mask(text: str) -> str:
    """The text with [EMAIL], [PHONE], [CARD] and [ID] in place of what they stand for.

    It is what `load_tickets(mask=True)` does, for the tickets of a live run. Names and addresses
    stay, and an order number that looks like a phone number is masked too.
    """
    if not isinstance(text, str):
        raise InputError(f"mask takes text, not {type(text).__name__}.")
    parts, end = [], 0
    for found in _FOUND.finditer(text if text.isascii() else text.translate(_FOLD)):
        kind = _kind_of_number(found[0]) if found.lastgroup == "digits" else found.lastgroup
        if kind not in (None, "kept"):
            parts += [text[end : found.start()], f"[{kind}]"]
            end = found.end()
    return "".join([*parts, text[end:]])


def masked_value(value: Any) -> Any:
    """A cell, or a value of a run's state, with all the text and long numbers in it masked."""
    if isinstance(value, dict):
        return {key: masked_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple) or getattr(value, "shape", None):
        return [masked_value(item) for item in value]
    if isinstance(value, str) or (isinstance(value, int | float) and value >= _TEN_DIGITS):
        text = value if isinstance(value, str) else str(value).removesuffix(".0")
        return value if (hidden := mask(text)) == text else hidden
    return value


def _kind_of_number(number: str) -> str | None:
    digits = re.sub(r"\D", "", number)
    if "+" in number or (number.startswith(("00", "861")) and len(digits) < 16):
        return "PHONE" if len(digits) >= 8 else None
    if number.isdecimal():
        if 13 <= len(digits) <= 19:
            return "CARD" if len(digits) == 16 or digits[:2] == "62" or _luhn(digits) else None
        return "PHONE" if 10 <= len(digits) <= 12 else None
    if len(digits) >= 13 and re.match(r"\d{4}\D+\d{4}|\d{13}", number):
        return "CARD"
    return "PHONE" if len(digits) >= 9 or re.fullmatch(r"\d{3,4}[ -]\d{4}", number) else None


def _luhn(digits: str) -> bool:
    doubled = (int(digit) * (1 + place % 2) for place, digit in enumerate(reversed(digits)))
    return sum(sum(divmod(value, 10)) for value in doubled) % 10 == 0
