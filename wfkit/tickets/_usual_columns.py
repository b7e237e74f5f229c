"""What helpdesks call their columns, and choosing among them when the user has not."""

from collections.abc import Collection, Iterable, Sequence

import pandas as pd

from wfkit._errors import InputError, listing
from wfkit.tickets._cells import filled, texts
from wfkit.tickets._columns import plain, plain_names
from wfkit.tickets._duplicates import normalise
from wfkit.tickets._options import ReadOptions
from wfkit.tickets._remarks import Remarks

# The "firm" names are those that programs rely on, so no other name may displace them.
_FIRM_BODY = plain_names(
    "message, description, body, content, sentence, 内容, 文本, 描述, 问题描述"
)
_BODY = plain_names(
    "ticket description, ticket text, details, consumer complaint narrative, complaint, "
    "utterance, query, question, 工单内容, 工单描述, 问题内容, 反馈内容, 投诉内容, 详情, "
    "正文, 问题, case description, 消息, 消息内容"
)
_SUBJECT = plain_names(
    "subject, summary, title, short description, ticket subject, "
    "主题, 标题, 摘要, 工单标题, 工单主题, ticket name, case subject"
)
_FIRM_LABEL = plain_names("category, intent, queue, group, 标签, 类别, 分类, 类型, 问题类型")
_LABEL = plain_names(
    "type, issue type, ticket type, request type, case type, case reason, assignment group, "
    "department, team, topic, class, 工单类型, 工单分类, 工单类别, 问题分类, 问题类别, "
    "意图, 处理组, 受理组, 部门, 队列"
)
_LAST_LABEL = plain_names("product, tag, 产品")
_REQUEST_TYPE = plain_names(
    "custom field (request type), custom field (customer request type), customer request type"
)
_OTHER_LABEL = plain_names(
    "work type, ticket category, hs_ticket_category, pipeline, reason, case record type, labels"
)
_LABEL_RANKS = ([*_FIRM_LABEL, *_LABEL], _LAST_LABEL, _REQUEST_TYPE, _OTHER_LABEL)
_FIRM_ID = plain_names("ticket id, 编号, 工单号, 工单编号")
_ID = plain_names(
    "issue key, number, case number, ticket number, complaint id, case id, key, 工单id, 单号, "
    "work item key, record id"
)
THREADS = plain_names(
    "messages, conversation, conversations, thread, comments, turns, dialogue, transcript, 对话"
)
_TEXTS = {"text", "descriptiontext", *THREADS, *_FIRM_BODY, *_BODY, *_SUBJECT}
_LABELS = {"label", *(name for rank in _LABEL_RANKS for name in rank)}
_IDS = {"id", *_FIRM_ID, *_ID}
# Names of columns that are also common as a ticket's type or queue.
_ALSO_VALUES = plain_names(
    "question, query, complaint, content, message, details, conversation, comments, product, team, "
    "pipeline, labels, key, number, 问题, 产品, 内容, 消息"
)
NO_HEADER = (
    "If the file has no header, pass --no-header and name columns by position, as in --text 1 "
    "--label 2 (header=False, text=1, label=2 in Python)."
)
AMOUNTS = plain_names("amount, 金额, 退款金额")
TIMES = plain_names(
    "created at, created, opened at, opened, date/time opened, date received, date, "
    "创建时间, 提交时间, 日期, create date, created date"
)


def header_score(cells: Iterable[str], wanted: Collection[str]) -> int:
    """How much a row looks like a header: the kinds of column, and the wanted ones, in it."""
    names = {plain(cell) for cell in cells if len(cell) < 200}
    kinds = sum(not names.isdisjoint(kind) for kind in (_TEXTS, _LABELS, _IDS))
    return kinds + 2 * len(names.intersection(map(plain, wanted)))


def names_tickets(names: Collection[str]) -> bool:
    """Whether plain names are of two kinds of column, and could not all be a ticket's values."""
    kinds = [kind.intersection(names) for kind in (_TEXTS, _LABELS, _IDS)]
    return sum(map(bool, kinds)) >= 2 and any(kind.difference(_ALSO_VALUES) for kind in kinds)


def is_text_name(column: str) -> bool:
    return plain(column) in _TEXTS


def is_subject(column: str) -> bool:
    return plain(column) in _SUBJECT


def is_usual(column: str) -> bool:
    return plain(column) in _TEXTS or plain(column) in _LABELS


def among(columns: Iterable[str], names: Collection[str]) -> list[str]:
    return [column for column in columns if plain(column) in names]


def is_firm(column: str) -> bool:
    return plain(column) in ("text", "id", *_FIRM_BODY, *_FIRM_ID)


def usual_text(
    table: pd.DataFrame, taken: Collection[str | None], threads: list[str], remarks: Remarks
) -> list[str]:
    """A column called "text", or else the subject and the description or one of the `threads`."""
    columns = [column for column in table.columns if column not in taken]
    source = remarks.source
    if own := among(columns, ["text"]):
        return [_only(table, own, "text", source)]
    bodies = among(columns, _FIRM_BODY) or among(columns, _BODY) or threads[:1]
    # Freshdesk has the description twice, and this is the one without HTML.
    if (without_html := among(columns, ["descriptiontext"])) and len(bodies) < 2:
        bodies = without_html
    subjects = [column for name in _SUBJECT for column in among(columns, [name])]
    if not bodies and not subjects:
        raise _missing(table, "text", remarks)
    return [*subjects[:1], *([_only(table, bodies, "text", source)] if bodies else [])]


def usual_label(
    table: pd.DataFrame, text: Sequence[str], options: ReadOptions, remarks: Remarks
) -> str | None:
    """None only if there is none, and unlabelled tickets were asked for."""
    source = remarks.source
    found = among(table.columns, ["label"]) or _likeliest_labels(table, options, remarks)
    if not found and options.unlabelled:
        return None
    if not found:
        raise _missing(table, "label", remarks)
    found = _used(table, found)
    firm = among(found, _FIRM_LABEL)
    if len(found) > 1 and len(firm) == 1 and (options.text or among(text, ["text", *_FIRM_BODY])):
        remarks.warn(
            f"took {listing(firm)} as the label, but another could be: {_samples(table, found)}. "
            f"Settle it with {_flag('label')}."
        )
        return firm[0]
    return _only(table, found, "label", source)


def _likeliest_labels(table: pd.DataFrame, options: ReadOptions, remarks: Remarks) -> list[str]:
    """The columns of the first rank that has any. One with a single value gives way to others."""
    columns = among(table.columns, _LABELS)
    if len(columns) < 2:
        return columns
    counts = {column: _different_values(table, column) for column in columns}
    if options.unlabelled and not any(counts[column] for column in _first_rank(columns)):
        return _first_rank(columns)  # It is still to be filled in.
    varied = [column for column in columns if counts[column] > 1]
    found = _first_rank(varied or columns)
    if single := [c for c in _first_rank(columns) if c not in found and counts[c] == 1]:
        remarks.chose(f"passed over {listing(single)} as the label, for having a single value.")
    if rivals := [column for column in among(varied, _REQUEST_TYPE) if column not in found]:
        remarks.warn(
            f"the label could also be the request type: {_samples(table, rivals)}. Settle it with "
            f"{_flag('label')}."
        )
    return found


def _first_rank(columns: list[str]) -> list[str]:
    return next(filter(None, (among(columns, names) for names in _LABEL_RANKS)))


def _different_values(table: pd.DataFrame, column: str) -> int:
    cells = texts(table[column])
    return len({normalise(cell) for cell in cells[filled(cells, column)].unique()})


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


def _missing(table: pd.DataFrame, kind: str, remarks: Remarks) -> InputError:
    advice = [f"Pass one of {listing(table.columns, 12)} with {_flag(kind)}."]
    if kind == "label":
        advice.append("To read tickets that have none, pass --unlabelled (unlabelled=True).")
    if remarks.assumed_header and not any(map(is_usual, table.columns)):
        advice.append(NO_HEADER)
    return InputError(f"{remarks.source} has no {kind} column. {' '.join(advice)}")


def _flag(kind: str) -> str:
    return f"--{kind} ({kind}= in Python)"
