"""The hours of the day in which a host gets no requests, as `politeness.quiet_hours` gives them."""

import re
from datetime import datetime
from typing import NamedTuple, Self
from zoneinfo import ZoneInfo

_DAY = 86400
_TIME = r"\d\d?(?::[0-5]\d)?"
_SPAN = re.compile(rf"(?P<start>{_TIME})\s*[-\u2013]\s*(?P<end>{_TIME})(?:\s+(?P<zone>[A-Za-z][\w/+-]{{0,60}}))?")


class Hours(NamedTuple):
    """A span of local time that comes every day. It may cross midnight."""

    start: int  # This is in seconds after midnight.
    length: int  # This is in seconds.
    zone: ZoneInfo

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read a text such as `09:00-17:30` or `22-06 Europe/Berlin`. Raises ValueError with a message for the user."""
        match = _SPAN.fullmatch(text.strip())
        start, end = (_seconds(match["start"]), _seconds(match["end"])) if match else (0, 0)
        if not match or max(start, end) > _DAY:
            raise ValueError("give hours such as 09:00-17:30, in UTC, or 22-06 Europe/Berlin")
        if not (end - start) % _DAY:
            raise ValueError("these hours are the whole day or none of it")
        try:
            return cls(start % _DAY, (end - start) % _DAY, ZoneInfo(match["zone"] or "UTC"))
        except (KeyError, ValueError, OSError):
            raise ValueError(f"unknown time zone {match['zone']}; give a name such as Europe/Berlin") from None

    def seconds_left(self, unix_time: float) -> float:
        """The seconds until these hours end, or 0 if the time is outside them."""
        return max(self.length - self._since_start(unix_time), 0.0)

    def seconds_to_start(self, unix_time: float) -> float:
        """The seconds until these hours next begin."""
        return _DAY - self._since_start(unix_time)

    def _since_start(self, unix_time: float) -> float:
        offset = datetime.fromtimestamp(unix_time, self.zone).utcoffset()
        return (unix_time + (offset.total_seconds() if offset else 0) - self.start) % _DAY


def _seconds(time_of_day: str) -> int:
    hours, _, minutes = time_of_day.partition(":")
    return 3600 * int(hours) + 60 * int(minutes or 0)
