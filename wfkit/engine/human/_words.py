"""The words with which people say yes and no, in English and Chinese."""

import re
import unicodedata
from collections.abc import Sequence


def _words(listed: str) -> frozenset[str]:
    return frozenset(word.strip() for word in listed.split(","))


_CONFIRM = _words("confirm, confirmed, i confirm, 确认, 确定, 已确认, 我确认, 确认无误, 確認, 確定")
_APPROVE = _CONFIRM | _words(
    """yes, y, true, ok, okay, approve, approved, i approve, accept, accepted, allow, 是, 是的,
    同意, 我同意, 批准, 已批准, 核准, 通过, 已通过, 审核通过, 审批通过, 确认通过, 通過"""
)
_YES = _APPROVE | _words(
    """yeah, yep, sure, agree, agreed, i agree, go ahead, proceed, lgtm, 好, 好的, 可以, 行, 对,
    对的, 没问题, 允许, 接受"""
)
_CANCEL = _words("cancel, cancelled, canceled, abort, 取消, 已取消, 撤销, 撤銷")
_SEND_BACK = _words("send back, send it back, sent back, 退回, 已退回, 退回去, 打回")
_REJECT = _words(
    """no, n, false, reject, rejected, deny, denied, decline, declined, don't approve,
    do not approve, don't confirm, do not confirm, 否, 不是, 不同意, 拒绝, 拒絕, 驳回, 駁回, 否决,
    不通过, 未通过, 审核不通过, 审批不通过, 不予通过, 不通過, 不确认, 不確認, 不批准"""
)
_NO = _REJECT | _CANCEL | _SEND_BACK | _words("disagree, 不, 不行, 不可以, 不要, 不允许, 不接受")
_SYNONYMS = (
    _CONFIRM,
    _APPROVE,
    _CANCEL,
    _SEND_BACK,
    _REJECT,
    _words("done, 完成, 已完成"),
    _words("retry, try again, 重试"),
    _words("fail, 失败"),
)
"""The narrowest come first, so that "确认" picks "confirm" when "approve" is on offer too."""

_QUOTES = "\"'“”‘「」『』【】 "
_ENDINGS = ".!,;~。、"
_POLITE = re.compile(r"\A(?:please |请)|(?:,? (?:please|thanks|thank you)|,? ?谢谢|[了吧啦])\Z")


def plain_word(answer: object) -> str:
    """Without case, width, quotes and closing punctuation. A question mark stays: it is doubt."""
    text = unicodedata.normalize("NFKC", str(answer)).casefold().replace("’", "'")
    return " ".join(text.split()).lstrip(_QUOTES).rstrip(_QUOTES + _ENDINGS)


def meant_option(options: Sequence[str], answer: object) -> str | None:
    """The one option that the answer spells, or else the one that it is another word for."""
    spelt = [plain_word(option) for option in options]
    word = _POLITE.sub("", plain_word(answer))
    meanings = [{plain_word(answer)}, {word}, *(words for words in _SYNONYMS if word in words)]
    # Among labels such as "billing" and "cancel", a no does not mean "cancel".
    is_yes_or_no = not (_YES.isdisjoint(spelt) or _NO.isdisjoint(spelt))
    if word in _YES:
        meanings += [_APPROVE, _YES] if is_yes_or_no else [_APPROVE]
    if word in _NO:
        meanings += [_REJECT, _NO] if is_yes_or_no else [_REJECT]
    for words in meanings:
        found = [option for option, name in zip(options, spelt, strict=True) if name in words]
        if len(found) == 1:
            return found[0]
    return None
