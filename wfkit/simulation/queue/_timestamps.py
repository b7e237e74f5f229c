"""A column of timestamps, as the clock on the review team's wall showed them."""

from zoneinfo import ZoneInfo

import pandas as pd

from wfkit._errors import InputError, counted, listing
from wfkit.tickets._cells import texts
from wfkit.tickets._times import read_times

_ZONED = (
    r"(?i)^(?P<time>.*(?:\d:\d\d|\dT\d{4})[\d:.,]*(?: ?[ap]m)?) *"
    r"(?:Z|UTC|GMT|(?:UTC|GMT)? ?(?P<sign>[+-])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)(?: \(.*\))?$"
)
_UNIX = r"\d{10,13}(?:\.\d+)?"
_NO_DATE = r"(?i)\d\d?:\d\d[\d:.]*(?: ?[ap]m)?"
_SUMMER_MINUTES = 60


def team_times(
    tickets: pd.DataFrame, column: str, day_first: bool | None, timezone: str | None
) -> tuple["pd.Series[pd.Timestamp]", list[str]]:
    """The times as written, or moved to `timezone`, and a note if their zone was assumed."""
    named, cells = f"Column {listing([column])}", texts(tickets[column]).str.strip()
    parts = cells.str.extract(_ZONED)
    zoned, written = parts["time"].notna() | cells.str.fullmatch(_UNIX), parts["time"].fillna(cells)
    if len(undated := cells[written.str.fullmatch(_NO_DATE)]):
        raise InputError(f"{named} holds {listing(undated[:1])}, which is a time with no date.")
    times = read_times(tickets.assign(**{column: written}), column, day_first)
    times = times.dt.tz_localize(None).dt.round("ms")  # A spreadsheet's serial numbers are inexact.
    if len(missing := tickets["id"][times.isna()]):
        raise InputError(
            f"{named} is empty in {counted(len(missing), 'ticket')}: "
            f"{listing(missing)}. Leave them out, or give only arrivals_per_hour."
        )
    if (times == times.dt.normalize()).all():
        raise InputError(
            f"{named} has no time of day, so every ticket would come at midnight. Export it with "
            "times, or give only arrivals_per_hour."
        )
    hours, minutes = (parts[unit].astype(float).fillna(0) for unit in ("hours", "minutes"))
    ahead = (60 * hours + minutes).mask(parts["sign"] == "-", -60 * hours - minutes)
    if timezone is not None:
        zone = _zone(timezone)
        if not zoned.any():
            raise InputError(
                f"{named} names no zone, so its times are taken as the team's own. Leave timezone "
                "out, or write the times with their zone."
            )
        utc = (times - pd.to_timedelta(ahead, unit="min")).dt.tz_localize("UTC")
        return times.mask(zoned, utc.dt.tz_convert(zone).dt.tz_localize(None)), []
    if not (offsets := sorted(set(ahead[zoned]))):
        return times, []
    advice = 'Name the team\'s zone, as in timezone="Asia/Shanghai"'
    if offsets[-1] - offsets[0] > _SUMMER_MINUTES:
        raise InputError(
            f"{named} mixes zones, from {_utc(offsets[0])} to {_utc(offsets[-1])}. {advice}."
        )
    own = " and ".join(map(_utc, offsets))
    return times, [f"Shifts go by the timestamps' clock, {own}. {advice}, if it is another."]


def _zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(str(name))
    except (KeyError, ValueError, OSError):
        raise InputError(
            f'{name!r:.60} is no time zone. Write one such as "Asia/Shanghai" or "UTC".'
        ) from None


def _utc(ahead: float) -> str:
    hours, minutes = divmod(abs(int(ahead)), 60)
    return f"UTC{'-' if ahead < 0 else '+'}{hours:02}:{minutes:02}" if ahead else "UTC"
