"""Hours of the day in which a host is left alone."""

import re
from datetime import datetime
from typing import NamedTuple, Self
from zoneinfo import ZoneInfo

_DAY = 86400
_SPAN = re.compile(r"(\d\d?)(?::([0-5]\d))?\s*[-\u2013]\s*(\d\d?)(?::([0-5]\d))?(?:\s+([A-Za-z][\w/+-]{0,60}))?")


class Hours(NamedTuple):
    start: int  # seconds after midnight
    length: int
    zone: ZoneInfo

    @classmethod
    def parse(cls, text: str) -> Self:
        match = _SPAN.fullmatch(text.strip())
        start, end = (3600 * int(match[i]) + 60 * int(match[i + 1] or 0) if match else 0 for i in (1, 3))
        if not match or max(start, end) > _DAY:
            raise ValueError("give hours such as 09:00-17:30, in UTC, or 22-06 Europe/Berlin")
        if not (end - start) % _DAY:
            raise ValueError("these hours are the whole day or none of it")
        try:
            return cls(start % _DAY, (end - start) % _DAY, ZoneInfo(match[5] or "UTC"))
        except (KeyError, ValueError, OSError):
            raise ValueError(f"unknown time zone {match[5]}; give a name such as Europe/Berlin") from None

    def seconds_left(self, unix_time: float) -> float:
        """0 outside these hours."""
        return max(self.length - self._since_start(unix_time), 0.0)

    def seconds_to_start(self, unix_time: float) -> float:
        return _DAY - self._since_start(unix_time)

    def _since_start(self, unix_time: float) -> float:
        offset = datetime.fromtimestamp(unix_time, self.zone).utcoffset()
        return (unix_time + (offset.total_seconds() if offset else 0) - self.start) % _DAY
