"""The search for clients that come back at regular intervals. periods.py finds the periods of one client."""

from typing import NamedTuple

import numpy as np

from raycrawl.analysis.logs.periods import FEWEST_SLOTS, LONGEST_SIGNAL, is_multiple, periods_of
from raycrawl.analysis.logs.reading.access_log import AccessLog

# A period of this many seconds or more is no sign of a robot, since people also come back daily.
SHORTEST_HUMAN_PERIOD = 12 * 3600

_SLOTS_IN_ALL = 10**8  # The signals that are examined span at most this many slots together, which bounds the time.
_FEWEST_CLIENTS_FOR_A_SHARED_PERIOD = 50
_SIGNALS = """
    select signal, subject, address, list(slot order by slot) from _slots join _examined using (signal)
    group by signal, subject, address, active order by active desc, address"""
_OTHER_UNNAMED_CLIENTS = """
    select approx_count_distinct(signal) as clients, list_sort(list(distinct slot)) as slots
    from _slots semi join (from _signals where subject is null) using (signal)
    where signal not in (select unnest(?::ubigint[]))"""


class PeriodicSignal(NamedTuple):
    """The requests of one address of a crawler, or of one unnamed client, with the periods that they keep."""

    signal: int
    subject: int | None  # This is None for an unnamed client.
    address: str
    periods: list[float]


class PeriodSearch(NamedTuple):
    found: list[PeriodicSignal]
    examined: int  # This many signals were examined, of the `candidates` that were active often enough.
    candidates: int
    shared_period: float | None  # This period is the log's own, so it and its multiples are left out of `found`.


def search_periods(log: AccessLog) -> PeriodSearch:
    log.run(f"create table _examined as from _signals_to_examine({FEWEST_SLOTS}, {LONGEST_SIGNAL}, {_SLOTS_IN_ALL})")
    examined = [
        PeriodicSignal(signal, subject, address, periods_of(np.array(slots)))
        for rows in log.batches(_SIGNALS, batch=20)
        for signal, subject, address, slots in rows
    ]
    found = [each for each in examined if each.periods]
    shared = _shared_period(log, found) if found else None
    if shared:
        found = [each._replace(periods=[p for p in each.periods if not is_multiple(p, shared)]) for each in found]
    candidates = log.value("select coalesce(max(candidates), 0) from _examined")
    return PeriodSearch([each for each in found if each.periods], len(examined), candidates, shared)


def _shared_period(log: AccessLog, periodic: list[PeriodicSignal]) -> float | None:
    """Return a period that all the other unnamed clients have together.

    Such a period belongs to the log and not to any client: the log was sampled, or its times were altered.
    """
    (others,) = log.records(_OTHER_UNNAMED_CLIENTS, [each.signal for each in periodic])
    if others["clients"] < _FEWEST_CLIENTS_FOR_A_SHARED_PERIOD:
        return None
    return next((period for period in periods_of(np.array(others["slots"])) if period < SHORTEST_HUMAN_PERIOD), None)
