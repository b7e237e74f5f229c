"""Limits on the mistakes that matter most, which are certified together with the overall error."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from numpy.typing import NDArray

from wfkit._errors import InputError, listing, suggestion
from wfkit.evaluation.runner._param_region import is_number

_Values = NDArray[Any]


class Routed(NamedTuple):
    """Where some runs sent their tickets. The arrays must broadcast against each other."""

    auto: _Values
    unreviewed: _Values
    """Whether the model's label stands, which it may although a person saw another field."""
    label: _Values
    true_label: _Values
    route: _Values
    true_route: _Values


class Bound(NamedTuple):
    """A limit on a label's tickets that go astray, or on a route's arrivals that are wrong."""

    kind: Literal["miss", "arrival"]
    name: str
    limit: float

    def flags(self, routed: Routed) -> tuple[_Values, _Values]:
        """The tickets that the share is of, and those that count against it."""
        if self.kind == "miss":
            own = routed.true_label == self.name
            return own, own & routed.unreviewed & (routed.label != self.name)
        arrived = routed.auto & (routed.route == self.name)
        return arrived, arrived & (routed.true_route != self.name)

    @property
    def tickets(self) -> str:
        """Those that the share is of, in words."""
        name = listing([self.name])
        return f"{name} tickets" if self.kind == "miss" else f"automatic arrivals at {name}"

    @property
    def mistake(self) -> str:
        return "go astray" if self.kind == "miss" else "are wrong"

    def check_name(self, routes: Mapping[str, str]) -> None:
        """`routes` has every known label, with its route."""
        is_miss = self.kind == "miss"
        if self.name not in (known := routes.keys() if is_miss else set(routes.values())):
            what = "max_miss: no ticket has the label" if is_miss else "There is no route"
            raise InputError(f'{what} "{self.name}". {suggestion(self.name, sorted(known))}')


class BoundCounts(NamedTuple):
    """A bound's tickets and its mistakes, at each threshold of a curve."""

    bound: Bound
    size: _Values
    wrong: _Values


def bounds_of(
    max_miss: Mapping[str, float] | None, max_wrong_arrivals: Mapping[str, float] | None
) -> list[Bound]:
    for argument, limits in (("max_miss", max_miss), ("max_wrong_arrivals", max_wrong_arrivals)):
        if limits is not None and not (
            isinstance(limits, Mapping) and all(is_number(x) and 0 < x < 1 for x in limits.values())
        ):
            raise InputError(
                f'{argument} maps names to shares between 0 and 1, such as {{"fraud": 0.02}}, not '
                f"{limits!r:.60}."
            )
    return [
        *(Bound("miss", str(label), limit) for label, limit in (max_miss or {}).items()),
        *(Bound("arrival", str(route), x) for route, x in (max_wrong_arrivals or {}).items()),
    ]
