"""What there is to say about how a source was read."""

from dataclasses import dataclass, field

import pandas as pd

from wfkit._errors import counted, listing


@dataclass
class Remarks:
    """What the user is told about the reading of one source."""

    source: str
    """Its name, for messages."""
    choices: list[str] = field(default_factory=list)
    """What was decided for the user."""
    warnings: list[str] = field(default_factory=list)
    """What was skipped, changed or looks wrong."""
    assumed_header: int | None = None
    """The row that was taken for the header, where the user did not say that there is one."""

    def chose(self, what: str) -> None:
        self.choices.append(f"{self.source}: {what}")

    def warn(self, what: str) -> None:
        self.warnings.append(f"{self.source}: {what}")

    def warn_of_rows(self, wording: str, rows: "pd.Index[int] | list[int]") -> None:
        """`wording` has "{}" where their count goes. Nothing is said if there are none."""
        if len(rows):
            sentence = wording.replace("{}", counted(len(rows), "row"), 1)
            self.warn(f"{sentence}: {listing(list(map(int, rows)))}.")
