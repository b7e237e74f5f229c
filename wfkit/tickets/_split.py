"""`split`: two sets of tickets that share no text."""

import numpy as np
import pandas as pd

from wfkit._errors import InputError, check_number, counted, listing
from wfkit.tickets._columns import find_column
from wfkit.tickets._duplicates import normalise
from wfkit.tickets._load import Source, as_tickets, keeps_unlabelled
from wfkit.tickets._times import read_times


def split(
    tickets: Source,
    test: float = 0.3,
    seed: int = 0,
    *,
    by_time: str | None = None,
    day_first: bool | None = None,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Tickets to tune on and tickets to test on, with about the share `test` in the second.

    Each label is split in that proportion, at random from `seed`. With `by_time`, a column of
    dates, the latest tickets are the test. Duplicates stay together, with the earliest of them.
    """
    if not (isinstance(test, float) and 0 < test < 1):
        raise InputError(f"test is a share between 0 and 1, such as 0.3, not {test!r}.")
    check_number("seed", seed, whole=True, zero=True)
    table = as_tickets(tickets, unlabelled=keeps_unlabelled(tickets))
    # Sorted, so that the order of the rows does not decide.
    group, _ = pd.factorize(table["text"].map(normalise), sort=True)
    groups = table.groupby(group)["label"].agg(["min", "size"])
    if by_time is None:
        random = np.random.default_rng(seed)
        shuffled = groups.iloc[random.permutation(len(groups))]
        sizes = shuffled.groupby("min")["size"]
        # A group's place within its label, so that a cut anywhere takes the same share of each.
        place = (sizes.cumsum() - shuffled["size"] / 2) / sizes.transform("sum")
    else:
        column = find_column(by_time, list(table.columns), "The table", "by_time=")
        times = read_times(table, column, day_first)
        if times.isna().any():
            missing = table["id"][times.isna()]
            raise InputError(
                f"{listing([column])} is empty in {counted(len(missing), 'ticket')}: "
                f"{listing(missing)}. Leave them out, or split at random."
            )
        place = times.groupby(group).min()
    if len(groups) < 2:
        raise InputError("A split needs two different tickets or more.")
    latest = groups["size"].loc[place.sort_values(kind="stable").index[::-1]]
    count = int(np.abs(latest.cumsum().to_numpy()[:-1] - test * len(table)).argmin()) + 1
    held_out = np.isin(group, latest.index[:count])
    return table[~held_out].reset_index(drop=True), table[held_out].reset_index(drop=True)
