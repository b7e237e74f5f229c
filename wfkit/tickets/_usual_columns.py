"""What helpdesks call their columns, and choosing among them when the user has not."""

from collections.abc import Collection, Iterable, Sequence

import pandas as pd

from wfkit._errors import InputError, listing
from wfkit.tickets._cells import filled, texts
from wfkit.tickets._columns import plain
from wfkit.tickets._remarks import Remarks


def _names(names: str) -> list[str]:
    return [plain(name) for name in names.split(", ")]


# The "firm" names are those that programs rely on, so no other name may displace them.
_FIRM_BODY = _names("message, description, body, content, sentence, 内容, 文本, 描述, 问题描述")
_BODY = _names(
    "ticket description, ticket text, details, consumer complaint narrative, complaint, "
    "utterance, query, question, 工单内容, 工单描述, 问题内容, 反馈内容, 投诉内容, 详情, 正文, 问题"
)
_SUBJECT = _names(
    "subject, summary, title, short description, ticket subject, "
    "主题, 标题, 摘要, 工单标题, 工单主题"
)
_FIRM_LABEL = _names("category, intent, queue, group, 标签, 类别, 分类, 类型, 问题类型")
_LABEL = _names(
    "type, issue type, ticket type, request type, case type, case reason, assignment group, "
    "department, team, topic, class, 工单类型, 工单分类, 工单类别, 问题分类, 问题类别, "
    "意图, 处理组, 受理组, 部门, 队列"
)
_LAST_LABEL = _names("product, tag, 产品")
_FIRM_ID = _names("ticket id, 编号, 工单号, 工单编号")
_ID = _names(
    "issue key, number, case number, ticket number, complaint id, case id, key, 工单id, 单号"
)
_TEXTS = {"text", "descriptiontext", *_FIRM_BODY, *_BODY, *_SUBJECT}
_LABELS = {"label", *_FIRM_LABEL, *_LABEL, *_LAST_LABEL}
_IDS = {"id", *_FIRM_ID, *_ID}
AMOUNTS = _names("amount, 金额, 退款金额")
TIMES = _names(
    "created at, created, opened at, opened, date/time opened, date received, date, "
    "创建时间, 提交时间, 日期"
)


def header_score(cells: Iterable[str], wanted: Collection[str]) -> int:
    """How much a row looks like a header: the kinds of column, and the wanted ones, in it."""
    names = {plain(cell) for cell in cells if len(cell) < 200}
    kinds = sum(not names.isdisjoint(kind) for kind in (_TEXTS, _LABELS, _IDS))
    return kinds + 2 * len(names.intersection(map(plain, wanted)))


def among(columns: Iterable[str], names: Collection[str]) -> list[str]:
    return [column for column in columns if plain(column) in names]


def is_firm(column: str) -> bool:
    return plain(column) in ("text", "id", *_FIRM_BODY, *_FIRM_ID)


def usual_text(table: pd.DataFrame, taken: Collection[str | None], source: str) -> list[str]:
    """A column called "text", or else the subject and the description."""
    columns = [column for column in table.columns if column not in taken]
    if own := among(columns, ["text"]):
        return [_only(table, own, "text", source)]
    bodies = among(columns, _FIRM_BODY) or among(columns, _BODY)
    # Freshdesk has the description twice, and this is the one without HTML.
    if (without_html := among(columns, ["descriptiontext"])) and len(bodies) < 2:
        bodies = without_html
    subjects = [column for name in _SUBJECT for column in among(columns, [name])]
    if not bodies and not subjects:
        raise _missing(table, "text", source)
    return [*subjects[:1], *([_only(table, bodies, "text", source)] if bodies else [])]


def usual_label(
    table: pd.DataFrame, text: Sequence[str], text_was_named: bool, remarks: Remarks
) -> str:
    columns, source = list(table.columns), remarks.source
    found = among(columns, ["label"]) or among(columns, [*_FIRM_LABEL, *_LABEL])
    found = found or among(columns, _LAST_LABEL)
    if not found:
        raise _missing(table, "label", source)
    found = _used(table, found)
    firm = among(found, _FIRM_LABEL)
    if len(found) > 1 and len(firm) == 1 and (text_was_named or among(text, ["text", *_FIRM_BODY])):
        remarks.warn(
            f"took {listing(firm)} as the label, but another could be: {_samples(table, found)}. "
            f"Settle it with {_flag('label')}."
        )
        return firm[0]
    return _only(table, found, "label", source)


def usual_id(columns: Sequence[str]) -> str | None:
    firm = among(columns, ["id"]) or among(columns, _FIRM_ID)
    if firm:
        return firm[0] if len(firm) == 1 else None
    return next((column for name in _ID for column in among(columns, [name])), None)


def _used(table: pd.DataFrame, found: list[str]) -> list[str]:
    if len(found) == 1:
        return found
    return [column for column in found if filled(texts(table[column]), column).any()] or found[:1]


def _only(table: pd.DataFrame, found: list[str], kind: str, source: str) -> str:
    first, *others = found = _used(table, found)
    if others:
        # A text's samples are customers' words, which must not reach a log unmasked.
        shown = f" {_samples(table, found)}." if kind == "label" else ""
        raise InputError(
            f"{source} has several columns that could be the {kind}.{shown} Pass one of "
            f"{listing(found, 12)} with {_flag(kind)}."
        )
    return first


def _samples(table: pd.DataFrame, columns: Iterable[str]) -> str:
    def commonest(column: str) -> str:
        cells = texts(table[column])
        return listing(cells[filled(cells, column)].value_counts().index, 3)

    return "; ".join(f"{listing([column])} holds {commonest(column)}" for column in columns)


def _missing(table: pd.DataFrame, kind: str, source: str) -> InputError:
    return InputError(
        f"{source} has no {kind} column. Pass one of {listing(table.columns, 12)} with "
        f"{_flag(kind)}."
    )


def _flag(kind: str) -> str:
    return f"--{kind} ({kind}= in Python)"
