"""One workflow in wfkit and in its peers.

docs/reference/speed.md gives the method. Use `make bench`.
"""

import os
import platform
import socket
from argparse import ArgumentParser
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

os.environ |= {
    "BURR_TELEMETRY_ENABLED": "false",
    "LANGCHAIN_TRACING_V2": "false",
    "LANGSMITH_TRACING": "false",
    "LOGFIRE_SEND_TO_LOGFIRE": "false",
    "OTEL_SDK_DISABLED": "true",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "TQDM_DISABLE": "1",
}

from measures import MEASURES
from peers import PACKAGES
from timing import HEADER


def _no_network(_: object, address: Any) -> None:
    raise SystemExit(f"Something tried to connect to {address}.")


def main() -> int:
    parser = ArgumentParser("python evals/benchmarks/engine", description=__doc__)
    parser.add_argument("measures", nargs="*", help=f"any of {', '.join(MEASURES)}; default: all")
    parser.add_argument("--rounds", type=int, default=15, help="timed rounds; default: 15")
    options = parser.parse_args()
    if options.rounds < 1 or set(options.measures) - set(MEASURES):
        parser.error(f"Give at least one round, and measures among {', '.join(MEASURES)}.")
    try:
        versions = ", ".join(f"{name} {version(name)}" for name in PACKAGES)
    except PackageNotFoundError as error:
        parser.error(f"{error}. In wfkit's clone, run: pip install '.[bench]'")
    socket.socket.connect = socket.socket.connect_ex = _no_network  # type: ignore[assignment]
    print(f"Python {platform.python_version()}, {versions}.")
    print(f"Times are CPU time, and per ticket where the row has tickets.\n\n{HEADER}")
    missed = 0
    with TemporaryDirectory() as folder:
        for name in dict.fromkeys(options.measures) or MEASURES:
            for row in MEASURES[name](Path(folder), options.rounds):
                print(row, flush=True)
                missed += row.missed
    print(f"\nAll results agree. Targets missed: {missed}.")
    return missed > 0


if __name__ == "__main__":
    raise SystemExit(main())
