"""A threshold is one number, or a mapping from each label to its own."""

from collections.abc import Mapping
from math import inf, isnan
from numbers import Real


def threshold_for(setting: object, label: str | None) -> float | None:
    """The number that a score for `label` is held against, or None if the setting gives none.

    A label that a mapping leaves out never passes.
    """
    if isinstance(setting, Mapping):
        setting = setting.get(label, inf)
    if not isinstance(setting, float | Real) or isnan(setting):
        return None
    return float(setting)
