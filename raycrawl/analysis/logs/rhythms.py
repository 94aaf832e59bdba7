"""Who keeps a period, and which unnamed clients act like robots."""

from typing import NamedTuple

import numpy as np

from raycrawl.analysis.logs.periods import FEWEST_SLOTS, LONGEST, is_multiple, periods_of
from raycrawl.analysis.logs.reading import Log
from raycrawl.store.query.reader import Record

_SLOTS_IN_ALL = 10**8
_FEWEST_OTHERS = 50
_SHORTEST_HABIT = 12 * 3600  # people, too, come back daily
_FEWEST_PAGES, _LEAST_EMBEDDED = 10, 0.01
_MOST_SUSPECTS = 200
_OTHERS = """
    select approx_count_distinct(signal) as clients, list_sort(list(distinct slot)) as slots
    from _slots semi join (from _signals where subject is null) using (signal)
    where signal not in (select unnest(?::ubigint[]))"""


class Rhythm(NamedTuple):
    signal: int
    subject: int | None
    address: str
    periods: list[float]


class Rhythms(NamedTuple):
    found: list[Rhythm]
    examined: int
    candidates: int
    shared_period: float | None


def find_rhythms(log: Log) -> Rhythms:
    """A period that the other clients have together is the log's own: it was sampled, or its times were altered."""
    log.run(f"create table _examined as from _signals_to_examine({FEWEST_SLOTS}, {LONGEST}, {_SLOTS_IN_ALL})")
    query = """
        select signal, subject, address, list(slot order by slot) from _slots join _examined using (signal)
        group by signal, subject, address, active order by active desc, address"""
    rhythms = [
        Rhythm._make((*row[:3], periods_of(np.array(row[3])))) for rows in log.batches(query, batch=20) for row in rows
    ]
    rhythmic = [rhythm.signal for rhythm in rhythms if rhythm.periods]
    others = log.records(_OTHERS, rhythmic)[0]
    is_telling = rhythmic and others["clients"] >= _FEWEST_OTHERS
    shared = (
        next((p for p in periods_of(np.array(others["slots"])) if p < _SHORTEST_HABIT), None) if is_telling else None
    )
    kept = (
        each._replace(periods=[p for p in each.periods if not (shared and is_multiple(p, shared))]) for each in rhythms
    )
    candidates = log.value("select coalesce(max(candidates), 0) from _examined")
    return Rhythms([rhythm for rhythm in kept if rhythm.periods], len(rhythms), candidates, shared)


def suspects_in(log: Log, rhythms: Rhythms) -> tuple[int, list[Record]]:
    """Their number, and those with the most evidence. On a site with no images nobody can be said to skip them."""
    periods = {
        rhythm.signal: short[0]
        for rhythm in rhythms.found
        if rhythm.subject is None and (short := [period for period in rhythm.periods if period < _SHORTEST_HABIT])
    }
    query = f"""
        select client, address, agent as user_agent, requests, robots_txt, pages, embedded, referred,
            pages >= {_FEWEST_PAGES} and embedded = 0 and $2 as skips_images, count(*) over () as total
        from _habits join _clients using (client) join _client_counts using (client)
        where robots_txt > 0 or skips_images or client in (select unnest($1::ubigint[]))
        order by (robots_txt > 0)::int + skips_images::int + list_contains($1::ubigint[], client)::int desc,
            requests desc, address, agent
        limit {_MOST_SUSPECTS}"""
    has_images = log.value(f"select sum(embedded) > {_LEAST_EMBEDDED} * sum(pages) from _habits")
    suspects, total = log.records(query, list(periods), bool(has_images)), 0
    for suspect in suspects:
        total, period = suspect.pop("total"), periods.get(suspect.pop("client"))
        signs = {
            "reads_robots_txt": suspect["robots_txt"],
            "skips_images": suspect.pop("skips_images"),
            "periodic": period,
        }
        suspect |= {"period": period, "evidence": [sign for sign, holds in signs.items() if holds]}
    return total, suspects
