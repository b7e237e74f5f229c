"""Whether a rate keeps within its limit, by an exact binomial test each way."""

from scipy.special import bdtr, bdtrc

HOLDS, BROKEN, UNKNOWN = "holds", "broken", "unknown"


def verdict(hits: int, total: int, limit: float, delta: float) -> str:
    """What a test shows, or else what is more likely. With no tickets, it is unknown."""
    if not total:
        return UNKNOWN
    if bdtr(hits, total, limit) <= delta:
        return HOLDS
    if hits and bdtrc(hits - 1, total, limit) <= delta:
        return BROKEN
    return f"probably {HOLDS if hits <= limit * total else BROKEN}"
