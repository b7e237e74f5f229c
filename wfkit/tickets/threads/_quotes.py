"""A mail without the earlier mail that it quotes, and without its signature."""

import re

_SEARCHED = 10_000
"""Characters. The library's time grows with the square of the length."""
_LONGEST_SIGNATURE = 10
"""Lines."""
# What Chinese mail programs write above a quote. The library knows few of these forms.
_CHINESE_HEADER = re.compile(
    r"(?m)^(?:.{0,200}\d.{0,200}写道[:：]|-+ ?原始邮件 ?-+"
    r"|发件人[:：].*(?=\n(?:发送时间|日期|收件人)))[ \t]*$"
)
_KNOWN_HEADER = "-----Original Message-----"
# The library also takes "From: London", "To: Paris" for the header of a mail.
_OF_A_MAIL = re.compile(r"(?i)@|wrote:|subject:|主题|original message")
_FORWARDED = re.compile(r"(?i)forwarded message|转发的?邮件")


def without_quotes(text: str) -> str:
    """The text stays whole if it forwards a mail, or if nothing else would be left."""
    from mailparser_reply.parser import EmailMessage

    start = re.sub(r"\n\s*\n", "\n\n", text[:_SEARCHED].replace("\r\n", "\n"))
    start = _CHINESE_HEADER.sub(_KNOWN_HEADER, start)
    parts = EmailMessage(start, ["en", "zh"], keep_hyphen_lists=True).read().replies
    own, quotes = [], False
    for part in parts:
        if _OF_A_MAIL.search(part.headers or ""):
            quotes = True
            if not part.full_body.startswith(">"):
                break
            # Where each quoted line is marked, the writer may have answered between them.
            own += [line for line in part.full_body.split("\n") if not line.startswith(">")]
        else:
            own.append(_unsigned(part.content, part.signatures or ""))
    kept = "\n".join(own).strip()
    signed = len(text) <= _SEARCHED and kept.split() != start.split()
    return kept if kept and (quotes or signed) and not _FORWARDED.search(kept) else text


def _unsigned(text: str, signature: str) -> str:
    """To the library, "Thanks, but it still fails" begins a signature too."""
    lines = signature.split("\n")
    if len(lines) > _LONGEST_SIGNATURE or re.search(r"[,，]\s*\S", lines[0]):
        return text
    return text.removesuffix(signature).rstrip()
