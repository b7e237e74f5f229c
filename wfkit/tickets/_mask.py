"""Masking emails, phone numbers, card numbers and Chinese id numbers."""

import re
from collections.abc import Callable
from typing import Any

from wfkit._errors import InputError
from wfkit.tickets._duplicates import HAN

# One character for one, so that a match in the folded text has the same place in the original.
_FOLD = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_FOLD |= dict.fromkeys(map(ord, "\u00a0\u2009\u202f\u3000"), ord(" "))
_FOLD |= dict.fromkeys(map(ord, "\u2010\u2011\u2012\u2013\u2014"), ord("-"))
_TEN_DIGITS = 1e9
# Alphabets from Greek and Cyrillic to the scripts of India, whose words end at a space.
_ALPHABETS = "\u0300-\u060b\u0620-\u0963\u0971-\u0dff\u10a0-\u10ff\u1200-\u135f\u1e00-\u1fff"
_LETTER = f"A-Za-z0-9À-ɏ{_ALPHABETS}"
# Thai to Burmese, Khmer, kana and Hangul. As in Chinese, no space sets an address off from the
# words around it, so only a name's length of them is taken.
_UNSPACED = "\u0e00-\u109f\u1780-\u17ff\u3041-\u30ff\uac00-\ud7af"
_NAME = rf"[{_LETTER}._%+-]"
_MAILBOX = rf"""
    (?<!{_NAME}){_NAME}+(?:'{_NAME}+)?(?:@|%40)
  | (?:(?<!{_NAME}){_NAME}+)?(?:[{HAN}]{{1,4}}|[{_UNSPACED}][{_UNSPACED}{HAN}]{{0,15}})@
"""
_ENDING = rf"(?:xn--[a-z0-9-]+|[A-Za-z]{{2,}}|[{_ALPHABETS}]{{2,}})"
# By name, or "@客服.谢谢" would be an address.
_CHINESE_ENDINGS = (
    "中[国國]|香港|[台臺][湾灣]|澳[门門]|新加坡|"
    "公司|网[络址站店]|在线|商[城店标]|集团|政务|公益|中文网"
)
_DOMAIN = rf"""
    (?:[{_LETTER}-]+\.)+{_ENDING}
  | (?:[{_LETTER}{_UNSPACED}{HAN}-]{{1,63}}\.){{1,8}}
    (?:{_ENDING}|{_CHINESE_ENDINGS}|[{_UNSPACED}]{{2,3}})
"""
_BIRTHDAY = r"\d\d(?:0[1-9]|1[0-2])(?:[0-2]\d|3[01])"
# Only between longer groups, or the columns of a pasted table would run together.
_WIDE_GAP = r"(?<=\d\d)(?:[ ]{2}|\t|[ ]-[ ]|[ ]/[ ])(?=\d{3})|/(?=\d{6})"
_FOUND = re.compile(
    rf"""
      (?P<EMAIL>(?:{_MAILBOX})(?:{_DOMAIN}))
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
    return mask_with(text, lambda kind, _: f"[{kind}]")


def mask_with(text: str, placeholder: Callable[[str, str], str]) -> str:
    """The text with `placeholder(kind, value)` in place of each piece of personal data."""
    parts, end = [], 0
    for found in _FOUND.finditer(text if text.isascii() else text.translate(_FOLD)):
        kind = _kind_of_number(found[0]) if found.lastgroup == "digits" else found.lastgroup
        if kind and kind != "kept":
            parts += [text[end : found.start()], placeholder(kind, found[0])]
            end = found.end()
    return "".join([*parts, text[end:]])


def masked_value(value: Any) -> Any:
    """A cell, or a value of a run's state, with all the text and long numbers in it masked."""
    if isinstance(value, dict):
        return _masked_object(value)
    if isinstance(value, list | tuple) or getattr(value, "shape", None):
        return [masked_value(item) for item in value]
    if isinstance(value, str) or (isinstance(value, int | float) and value >= _TEN_DIGITS):
        text = value if isinstance(value, str) else str(value).removesuffix(".0")
        return value if (hidden := mask(text)) == text else hidden
    return value


def _masked_object(value: dict[Any, Any]) -> dict[Any, Any]:
    """Keys that become the same are numbered, so that no value is lost."""
    result: dict[Any, Any] = {}
    for number, (key, item) in enumerate(value.items(), 1):
        name = mask(key) if isinstance(key, str) else key
        result[f"{name}_{number}" if name in result else name] = masked_value(item)
    return result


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
