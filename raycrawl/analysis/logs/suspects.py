"""The clients that act like robots although their user agent does not say so."""

from raycrawl.analysis.logs.period_search import SHORTEST_HUMAN_PERIOD, PeriodSearch
from raycrawl.analysis.logs.reading.access_log import AccessLog
from raycrawl.store.query.reader import Record

_FEWEST_PAGES_WITHOUT_IMAGES = 10
# Nobody can be said to skip images on a site that has none. A site has them if there are this many for each page.
_FEWEST_EMBEDDED_PER_PAGE = 0.01
_MOST_SUSPECTS = 200
# $1 is the list of periodic clients, and $2 says whether the site has images.
_SUSPECTS = f"""
    select client, address, agent as user_agent, requests, robots_txt, pages, embedded, referred,
        pages >= {_FEWEST_PAGES_WITHOUT_IMAGES} and embedded = 0 and $2 as skips_images, count(*) over () as total
    from _unnamed_clients join _clients using (client) join _client_counts using (client)
    where robots_txt > 0 or skips_images or client in (select unnest($1::ubigint[]))
    order by if(robots_txt > 0, 1, 0) + if(skips_images, 1, 0) + if(list_contains($1::ubigint[], client), 1, 0) desc,
        requests desc, address, agent
    limit {_MOST_SUSPECTS}"""


def find_suspects(log: AccessLog, search: PeriodSearch) -> tuple[int, list[Record]]:
    """Return the number of suspects, and a list of those with the most kinds of evidence against them."""
    # The signal of an unnamed client has the same number as the client.
    periods = {
        each.signal: short[0]
        for each in search.found
        if each.subject is None and (short := [period for period in each.periods if period < SHORTEST_HUMAN_PERIOD])
    }
    has_images = log.value(f"select sum(embedded) > {_FEWEST_EMBEDDED_PER_PAGE} * sum(pages) from _unnamed_clients")
    suspects, total = log.records(_SUSPECTS, list(periods), bool(has_images)), 0
    for suspect in suspects:
        total, period = suspect.pop("total"), periods.get(suspect.pop("client"))
        signs = {
            "reads_robots_txt": suspect["robots_txt"],
            "skips_images": suspect.pop("skips_images"),
            "periodic": period,
        }
        suspect |= {"period": period, "evidence": [sign for sign, holds in signs.items() if holds]}
    return total, suspects
