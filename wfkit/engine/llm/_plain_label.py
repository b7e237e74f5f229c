"""Finding the label in a reply that is written in plain words, in English or Chinese.

Whatever is in doubt gives no label, which only costs another call.
"""

import re
import unicodedata
from collections.abc import Collection

_HAN = "\u3400-\u9fff"
_IS_HAN = re.compile(f"[{_HAN}]").match
_LETTER = rf"[^\W{_HAN}]"
_MARK = "\ufffc"
"""Stands for the label, whose own words may be a denial, as in "card_not_working"."""

# Chinese has no spaces, so a label counts as a word only beside punctuation or one of these.
_HAN_BEFORE = re.compile(rf"(?:[^{_HAN}]|[是为于属个种条类选成到]|要求|申请|选择|想要)\Z")
_HAN_AFTER = re.compile(rf"[^{_HAN}]|[类的了吧]|问题|工单|请求|申请|诉求|因为|原因|理由")

_CLAUSE_END = re.compile(
    rf"[.!;:\n。]|(?<=\?)|\s[-–]\s|—|\b(?:because|since|so(?! much)|therefore)\b|因为|所以|因此"
    rf"|(?<=[{_HAN}{_MARK}])(?<!认为|觉得),"
)
_DOUBT = re.compile(
    r"\b(?:no|not|never|neither|nor|none|nothing|cannot|without|hardly|unlikely|unrelated|unable"
    r"|unsure|unclear|uncertain|doubt|doubtful|wrong|incorrect|false|except|excluded?|than|instead"
    r"|unlike|if|unless|whether|or|anything but|far from|ruled? out|isnt|dont|doesnt|cant)\b"
    r"|n't\b|\?|不|没|沒|非(?!常)|无|無|未|否|勿|排除|除了|以外|之外|难以|如果|或|还是|吗"
    # A label that is a verb: "it must be mended to pass", but not "it belongs to billing".
    rf"|\b(?:would|could|might|(?<!belongs )(?<!related )(?<!goes )to) {_MARK}"
)
_RETRACTION = re.compile(
    r"\W*(?:no|nope|false|not (?:really|at all|applicable)|否|不|不是|不对|无|没有)\W*(?:,|\Z)"
)
_EVERYDAY_WORD = re.compile(rf"[a-z]{{1,2}}|[0-9]+|[{_HAN}]|other|none|not").fullmatch
"""Labels such as "A", "no" and "other" occur in any sentence, so they count only by themselves."""


def plain_label(reply: str, labels: Collection[str]) -> str | None:
    """The only label that the reply names, unless it denies or doubts it."""
    text = _folded(reply).replace(_MARK, "")
    named, marked = _named_labels(text, labels)
    if len(named) != 1:
        return None
    clauses = [clause for clause in _CLAUSE_END.split(marked) if clause.strip()]
    is_stated = False
    for before, clause, after in zip(["", *clauses], clauses, [*clauses[1:], ""], strict=False):
        if _MARK in clause:
            is_alone = not re.search(r"\w", clause)
            # "Not this one: refund" is a denial, and so is "Refund: no".
            is_introduced = is_alone and f"{before}:" in marked
            if _DOUBT.search(before + clause if is_introduced else clause):
                return None
            if _RETRACTION.match(after):
                return None
            is_stated |= is_alone or not _EVERYDAY_WORD(_folded(named[0]))
    return named[0] if is_stated else None


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold().replace("’", "'").strip()


def _named_labels(text: str, labels: Collection[str]) -> tuple[list[str], str]:
    """The labels that occur, and the text with a mark wherever one stands as a whole word.

    An inflected label gets no mark but does occur, so that "it fails to pass" names two.
    """
    spellings = {label: _spelling(label) for label in labels if _folded(label)}
    named = []
    for label in sorted(spellings, key=len, reverse=True):
        rest, count = re.subn(spellings[label], _mark, text)
        if count:
            named += [other for other in spellings if spellings[other] == spellings[label]]
            text = rest
    return named, text


def _spelling(label: str) -> str:
    """A pattern by which "out of scope" also spells "out_of_scope"."""
    name = _folded(label)
    words = "[ _-]".join(map(re.escape, re.split("[ _-]", name)))
    start = "" if _IS_HAN(name[0]) else f"(?<!{_LETTER})"
    end = "" if _IS_HAN(name[-1]) else f"(?!{_LETTER})"
    endings = "s|es|ed|ing" if end and len(name) > 3 else ""
    return f"{start}(?P<label>{words})(?P<ending>{endings})?{end}"


def _mark(found: re.Match[str]) -> str:
    name, start, end = found["label"], found.start(), found.end()
    before, after = (
        f"  {found.string[max(start - 2, 0) : start]}",
        f"{found.string[end : end + 2]} ",
    )
    is_part = (
        found["ending"]
        or re.search(r"\w-\Z", before)
        or re.match(r"-\w", after)
        or (_IS_HAN(name[0]) and not _HAN_BEFORE.search(before))
        or (_IS_HAN(name[-1]) and not _HAN_AFTER.match(after))
    )
    return "…" if is_part else _MARK
