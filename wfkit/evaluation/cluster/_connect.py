"""From the user's `cluster` to a Dask client. Dask is imported only if there is one."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

from wfkit._errors import InputError, require_extra

Cluster = Any
"""A Dask client, a scheduler's address, or None."""

_CONNECT_SECONDS = 10
_ADDRESS = re.compile(r"(\w+://)?[\w.\-\[\]:]+:\d{1,5}(/[\w./\-]*)?")


def checked_cluster(cluster: Cluster) -> Cluster:
    if cluster is None:
        return None
    require_extra("A cluster", "dask", "distributed")
    from distributed import Client

    if isinstance(cluster, str):
        if not _ADDRESS.fullmatch(cluster):
            raise InputError(
                f"A scheduler's address looks like tcp://10.0.0.5:8786, not {cluster!r:.60}."
            )
    elif not isinstance(cluster, Client):
        raise InputError(
            f"cluster takes a Dask Client or a scheduler's address, not {type(cluster).__name__}. "
            "Make one with distributed.Client(...)."
        )
    elif cluster.asynchronous or cluster.status != "running":
        raise InputError("The Dask client is closed or asynchronous. Make a plain, new one.")
    return cluster


@contextmanager
def connected(cluster: Cluster, needed: bool) -> Iterator[Any]:
    """The client. None if it is gone and not `needed`, so that a result outlives its cluster."""
    if not isinstance(cluster, str):
        yield cluster if cluster is not None and cluster.status == "running" else None
        return
    from distributed import Client

    try:
        client = Client(cluster, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, RuntimeError) as error:
        if needed:
            raise InputError(
                f"No Dask scheduler answers at {cluster} ({error}). Check the address, and that "
                '"dask scheduler" is running.'
            ) from None
        client = nullcontext()
    with client as entered:
        yield entered
