"""`Labelling`: the tickets to label next, the answers, and what they certify."""

from __future__ import annotations

import os
import warnings
from collections.abc import Mapping
from typing import TYPE_CHECKING

import pandas as pd

from wfkit._errors import InputError, check_number, counted, listing, printable, require_extra
from wfkit.display._readable_table import ReadableTable
from wfkit.evaluation.recommend._recommendation import Recommendation
from wfkit.labelling._decisions import WorkflowUnderTest
from wfkit.labelling._evidence import LabelEvidence
from wfkit.labelling._file import LabellingFile
from wfkit.labelling._pool import TicketPool
from wfkit.labelling._status import certificate, history_note, why_stop
from wfkit.models._digest import digest
from wfkit.tickets._duplicates import normalise
from wfkit.tickets.formats._label_sheet import listed_label, read_label_sheet, write_label_sheet

if TYPE_CHECKING:
    from wfkit.display._label_box import LabelBox

_SKIP = "(skip)"
"""A skip in a spreadsheet, where a blank only means that nobody has answered yet."""


class Labelling:
    """The result of `label`. Showing it says what is certified, and whether to go on."""

    def __init__(self, file: LabellingFile, workflow: WorkflowUnderTest, pool: TicketPool) -> None:
        self._file, self._workflow, self._pool = file, workflow, pool
        self._evidence = LabelEvidence(file, workflow, pool)
        self.labels: list[str] = list(file.labels)
        """What people choose from."""

    def next(self, at_least: int = 1) -> pd.DataFrame:
        """The `id` and `text` of the tickets to label now, shuffled. It is empty once done.

        They are those of the next test. With `at_least`, later tests add theirs, which saves
        trips of a spreadsheet but spends labels that an earlier failure would have spared.
        """
        check_number("at_least", at_least, whole=True)
        ids = sorted(self._evidence.wanted(at_least), key=lambda id_: digest(["batch", id_]))
        if new := [id_ for id_ in ids if id_ not in self._file.asked]:
            self._file.add(asked=new)
        return self._blind(ids)

    @property
    def done(self) -> bool:
        """Whether no label is wanted, unless you add a round."""
        return not self._evidence.wanted()

    def answer(self, labels: Mapping[str, str | None]) -> None:
        """Save people's labels by ticket id. None skips a ticket, which then counts as wrong.

        An answer can be changed until a test that counts it is decided, and a skip at any time.
        If one answer is refused, none is saved.
        """
        if not isinstance(labels, Mapping):
            raise InputError(f"answer takes a dict from id to label, not {type(labels).__name__}.")
        taken, problems = self._checked({str(id_): label for id_, label in labels.items()})
        if problems:
            more = f" {counted(len(problems) - 1, 'more answer')} too." if problems[1:] else ""
            raise InputError(f"Nothing was saved. {problems[0]}{more}")
        if taken:
            self._file.add(answers=taken)

    def widget(self) -> LabelBox:
        """Label in a notebook, by keyboard."""
        require_extra("The widget", "lab", "ipywidgets")
        from wfkit.display._label_box import LabelBox

        def waiting() -> dict[str, str]:
            return {id_: self._pool.texts[id_] for id_ in self.next()["id"]}

        return LabelBox(self.labels, waiting, self.answer, lambda: str(self))

    def save_sheet(self, path: str | os.PathLike[str], at_least: int = 1) -> int:
        """Write the tickets of `next` as .xlsx or .csv for people to fill in, and count them."""
        tickets = {id_: self._pool.texts[id_] for id_ in self.next(at_least)["id"]}
        if not tickets:
            raise InputError(f"There is nothing to label. {self._next_step()}")
        write_label_sheet(path, tickets, {"label": [*self.labels, _SKIP]})
        return len(tickets)

    def read_sheet(self, path: str | os.PathLike[str]) -> int:
        """Save a filled sheet's answers, and count the new ones. A warning names any left out."""
        self._file.refresh()
        asked = {id_: self._pool.texts[id_] for id_ in self._file.asked}
        sheet = read_label_sheet(path, asked, {"label": [*self.labels, _SKIP]})
        given = {id_: answer["label"] for id_, answer in sheet.answers.items()}
        taken, problems = self._checked({k: None if v == _SKIP else v for k, v in given.items()})
        # Two people's sheets may disagree, and the one that is read last is no more right.
        for id_ in [id_ for id_ in taken if self._file.answers.get(id_) is not None]:
            problems.append(
                f"Ticket {listing([id_])} keeps its answer {listing([self._file.answers[id_]])}, "
                f"and the sheet says {listing([taken.pop(id_) or _SKIP])}."
            )
        if taken:
            self._file.add(answers=taken)
        if problems := sheet.problems + problems:
            heading = f"Saved {counted(len(taken), 'answer')}, and left out {len(problems):,}:"
            warnings.warn("\n".join([heading, *problems[:20]]), stacklevel=2)
        return len(taken)

    def add_round(self) -> None:
        """Double the sample, run the model on the new tickets, and try the failed test again."""
        failed, drawn = self._evidence.progress().next, len(self._file.decisions)
        larger = [size for size in self._file.plan.sizes if size > drawn]
        if failed is None or not failed.failed or not larger:
            raise InputError(f"No round can be added now. {self._next_step()}")
        tickets = self._pool.table.iloc[drawn : larger[0]]
        decided = self._workflow.decide(tickets, self._file.plan.thresholds)
        self._file.add(start=drawn, decisions=decided.decisions)

    def add_random(self, n: int) -> None:
        """Also ask for a plain random sample of `n` tickets, to certify other models on.

        The tickets among them that have an answer already are not asked again.
        """
        check_number("n", n, whole=True)
        if n > len(self._pool.table):
            raise InputError(f"There are only {self._pool}.")
        self._file.add(random=int(n))

    @property
    def recommendation(self) -> Recommendation:
        """The lowest threshold that is certified so far. It may be read at any time."""
        return certificate(self._evidence.progress().passed, self._file, self._workflow)

    @property
    def skipped(self) -> pd.DataFrame:
        """The `id` and `text` of the skipped tickets, which `answer` still takes."""
        self._file.refresh()
        return self._blind([id_ for id_, label in self._file.answers.items() if label is None])

    @property
    def tickets(self) -> pd.DataFrame:
        """All the tickets, with each answer as the label. The others keep theirs, or "".

        The answers are mostly for tickets that this model finds easy. Learn from them, but certify
        another model on the second table of `split`.
        """
        return self._pool.with_answers(self._given())

    def split(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """For `wk.tune(learning, test=certifying)`: the other tickets, and `add_random`'s."""
        self._file.refresh()
        known, sample = self._evidence.answers(), self._pool.table.iloc[: self._file.random]
        if sample.empty:
            raise InputError(
                "The tickets that certify one model's threshold are no random sample. Call "
                "add_random(n) and label those too, to have some that can certify another."
            )
        if missing := [id_ for id_ in sample["id"] if known.get(id_) is None]:
            raise InputError(
                f"The random sample lacks a label for {counted(len(missing), 'ticket')}, and "
                "leaving those out would bias it. Answer them, the skipped ones too."
            )
        certifying = sample.assign(label=sample["id"].map(known))
        certifying.attrs.pop("unlabelled", None)
        tickets = self.tickets
        drawn = tickets["text"].map(normalise).isin(set(map(normalise, sample["text"])))
        learning = tickets[~drawn].reset_index(drop=True)
        learning.attrs["unlabelled"] = bool((learning["label"] == "").any())
        return learning, certifying

    def _given(self) -> dict[str, str]:
        self._file.refresh()
        return {id_: label for id_, label in self._file.answers.items() if label is not None}

    def _blind(self, ids: list[str]) -> pd.DataFrame:
        return ReadableTable({"id": ids, "text": [self._pool.texts[i] for i in ids]}, dtype="str")

    def _checked(self, labels: Mapping[str, object]) -> tuple[dict[str, str | None], list[str]]:
        """The answers that are new and can be taken, and a sentence for each that cannot."""
        final, earlier = self._evidence.final(), self._file.answers
        taken, problems = {}, []
        for id_, given in labels.items():
            try:
                label = None if given is None else listed_label(str(given), self.labels)
            except InputError as error:
                problems.append(f"Ticket {listing([id_])}: {error}")
                continue
            if id_ not in self._file.asked:
                problems.append(
                    f"Ticket {listing([id_])} was not asked for. Only blind answers for the "
                    "tickets of `next` are evidence, and a model's suggestions never are."
                )
            elif id_ in earlier and earlier[id_] == label:
                continue
            elif id_ in final:
                problems.append(
                    f"Ticket {listing([id_])} keeps its answer {listing([earlier[id_]])}, since a "
                    "test has counted it. Changing answers after a result would void the promise."
                )
            else:
                taken[id_] = label
        return taken, problems

    def _next_step(self) -> str:
        if wanted := self._evidence.wanted():
            return f"Go on: label {counted(len(wanted), 'more ticket')}."
        failed = self._evidence.progress().next
        skipped = self._evidence.skipped_in(failed) if failed else 0
        return why_stop(failed, self._file.plan, skipped)

    @property
    def _paragraphs(self) -> list[str]:
        advice, file, given = self.recommendation, self._file, self._given()
        certified = str(advice) if advice.certified or self.done else "Nothing is certified yet."
        rounds = file.plan.sizes.index(len(file.decisions)) + 1
        notes = [
            f"Round {rounds} of at most {len(file.plan.sizes)}, on a random "
            f"{len(file.decisions):,} of {self._pool}. "
            f"{counted(len(given), 'answer')} saved in {file.path}."
        ]
        if skipped := len(file.answers) - len(given):
            notes.append(f"Skipped, and counted as wrong: {skipped:,}.")
        if file.unreadable:
            lines = counted(file.unreadable, "line")
            notes.append(f"It has {lines} that cannot be read. Any answer there is asked again.")
        history = dict(zip(self._pool.texts, self._pool.table["label"], strict=True))
        return [self._next_step(), certified, " ".join(notes + history_note(given, history))]

    def __repr__(self) -> str:
        return printable("\n".join(self._paragraphs))

    def _repr_html_(self) -> str:
        from wfkit.display._html import page_html

        *advice, note = self._paragraphs
        return page_html("advice.html", advice=" ".join(advice), tables=[], notes=[note])
