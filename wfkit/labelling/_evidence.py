"""A labelling's file as the arrays that its tests read."""

import numpy as np

from wfkit.labelling._decisions import WorkflowUnderTest
from wfkit.labelling._file import LabellingFile
from wfkit.labelling._pool import TicketPool
from wfkit.labelling._sequence import SequenceProgress, ThresholdTest, run_tests


class LabelEvidence:
    """The labels that count, set against the workflow's decisions."""

    def __init__(self, file: LabellingFile, workflow: WorkflowUnderTest, pool: TicketPool) -> None:
        self._file, self._workflow, self._ids = file, workflow, list(pool.texts)
        labelled = zip(self._ids, pool.table["label"], strict=True)
        trusted = labelled if file.setup["trust_labels"] else ()
        self._trusted: dict[str, str | None] = {id_: label for id_, label in trusted if label}
        self._read_decisions()

    def answers(self) -> dict[str, str | None]:
        """By id. None is a skip."""
        return self._trusted | self._file.answers

    def progress(self) -> SequenceProgress:
        self._file.refresh()
        if len(self._automatic) != len(self._file.decisions):
            self._read_decisions()
        answers, drawn = self.answers(), self._ids[: len(self._automatic)]
        labels = [answers.get(id_) for id_ in drawn]
        right = np.array([label and self._workflow.right_answer(label) for label in labels], object)
        skipped = np.array([label is None for label in labels])
        wrong = skipped[:, None] | (self._given != right[:, None])
        answered = np.array([id_ in answers for id_ in drawn])
        return run_tests(self._file.plan, self._automatic, wrong, answered)

    def wanted(self, at_least: int = 1) -> list[str]:
        """The tickets of the open test, and of as many later ones as it takes.

        Those of the plain random sample come once the tests want too few.
        """
        test, answers = self.progress().next, self.answers()
        ids: list[str] = []
        if test and not test.failed:
            for stop in range(test.step + 1, len(self._file.plan.thresholds) + 1):
                rows = np.flatnonzero(self._automatic[:, test.step : stop].any(axis=1))
                ids = [self._ids[row] for row in rows if self._ids[row] not in answers]
                if len(ids) >= at_least:
                    return ids
        random = (id_ for id_ in self._ids[: self._file.random] if id_ not in answers)
        return list(dict.fromkeys([*ids, *random]))

    def final(self) -> set[str]:
        """The tickets whose answer a decided test has counted. A skip is never final."""
        counted = (self._ids[row] for row in np.flatnonzero(self.progress().counted))
        return {id_ for id_ in counted if self._file.answers.get(id_) is not None}

    def skipped_in(self, test: ThresholdTest) -> int:
        skipped = {id_ for id_, label in self._file.answers.items() if label is None}
        rows = np.flatnonzero(self._automatic[: test.size, test.step])
        return sum(self._ids[row] in skipped for row in rows)

    def _read_decisions(self) -> None:
        shape = len(self._file.decisions), len(self._file.plan.thresholds)
        self._automatic, self._given = np.zeros(shape, bool), np.empty(shape, object)
        for row, decision in enumerate(self._file.decisions):
            for start, stop, given in decision.automatic:
                self._automatic[row, start:stop], self._given[row, start:stop] = True, given
