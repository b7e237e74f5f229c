"""How long a large export takes to load, against `pandas.read_csv`. Use `make loading`.

The file has 200,000 rows in a helpdesk's columns, with the bundled English and Chinese texts.
"""

from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import pandas as pd

import wfkit as wk

ROWS, ROUNDS, TARGET = 200_000, 7, 3.0


def write_export(path: Path) -> None:
    tickets = wk.load_tickets("bundled").sample(ROWS, replace=True, random_state=0)
    numbers = pd.Series(range(100_000, 100_000 + ROWS), tickets.index).astype(str)
    columns = {
        "Ticket ID": numbers,
        "Subject": tickets["text"].str[:30],
        "Description": tickets["text"] + " #" + numbers,
        "Group": tickets["label"],
        "Priority": tickets["priority"],
        "Amount": tickets["amount"],
        "Created at": tickets["created_at"],
    }
    pd.DataFrame(columns).to_csv(path, index=False)


def seconds(read: Callable[[Path], pd.DataFrame], path: Path) -> float:
    start = perf_counter()
    if len(read(path)) != ROWS:
        raise SystemExit("Rows were lost.")
    return perf_counter() - start


def main() -> int:
    with TemporaryDirectory() as folder:
        path = Path(folder, "export.csv")
        write_export(path)
        size = path.stat().st_size
        times = [
            (seconds(pd.read_csv, path), seconds(wk.load_tickets, path)) for _ in range(ROUNDS)
        ]
    theirs, ours = (min(column) for column in zip(*times, strict=True))
    print(f"{size / 1e6:.0f} MB, best of {ROUNDS}: pandas {theirs:.2f} s, wfkit {ours:.2f} s.")
    print(f"Ratio: {ours / theirs:.2f}")
    return int(ours / theirs > TARGET)


if __name__ == "__main__":
    raise SystemExit(main())
