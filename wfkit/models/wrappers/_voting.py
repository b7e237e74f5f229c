"""Confidence from asking several times, for a model that gives no useful number of its own."""

from wfkit._errors import InputError, check_number
from wfkit.models._protocol import BaseWrapper, Identity, Model

_MOST_VOTES = 100


class Voting(BaseWrapper):
    """Only marks the model. `ctx.classify` does the asking, so each vote is traced and paid for."""

    def __init__(self, inner: Model, votes: int) -> None:
        check_number("votes", votes, whole=True)
        if votes > _MOST_VOTES:
            raise InputError(f"votes is {_MOST_VOTES} at most, not {votes:,}.")
        super().__init__(inner, votes=votes)

    def _identity(self) -> Identity:
        name, settings = self.inner._identity()
        return Identity(name, settings and f"{settings} with {self._traits.votes} votes")
