"""What all the runs of a crawl add up to, for the closing summary and for `raycrawl status`."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from raycrawl.completeness import FOUND_TO_NEED_RENDERING, LeftOut, explained
from raycrawl.records.kinds import Kind
from raycrawl.records.outcomes import Skip
from raycrawl.store.query.reader import BoundedReader
from raycrawl.summaries import NOTABLE_HOSTS, Ending, HostLine, notable

MAX_PROBLEMS = 5  # A summary gives at most this many examples of each kind of problem.

_EXTENTS_IN_WORDS = {
    "site": "all of {} is in scope",
    "prefix": "only {} and what lies under it is in scope there",
    "page": "only that page is in scope there",
}


class Totals(NamedTuple):
    """How many URLs are in each state. `failed` and `skipped` count them by reason.

    `pages` counts the stored pages. Each of them is `fetched`, unless it is waiting to be rendered.
    """

    pages: int
    fetched: int
    failed: dict[str, int]
    skipped: dict[str, int]
    waiting: int
    sitemaps_waiting: int = 0
    left_out: Mapping[str, int] = {}  # These keep the crawl from being complete. Waiting URLs are not among them.
    background_waiting: int = 0
    lacks_seeds: bool = False  # A list is not stored yet, so its URLs are not counted.

    @property
    def all_waiting(self) -> int:
        return self.waiting + self.sitemaps_waiting + self.background_waiting

    @property
    def is_all_done(self) -> bool:
        return not (self.all_waiting or self.lacks_seeds)

    def verdict_on(self, ending: Ending) -> Ending:
        """Correct the ending that a run reported. A crawl is finished only if the output shows nothing left."""
        if self.is_all_done:
            return "finished"
        return "hosts_set_aside" if ending == "finished" else ending


class Rendering(NamedTuple):
    """How the rendering of the stored pages went."""

    rendered: int
    errors: dict[str, int]  # This counts the pages that need rendering, for the commonest causes.
    warnings: list[str]  # These are the commonest warnings about the other pages, each with one of its URLs.


class SummaryReader(BoundedReader):
    """Counts and describes what a crawl has stored. A parameter `most` limits the number of lines that are returned."""

    def pages(self) -> int:
        return int(self.value("select count(*) from _finishes where outcome = 'ok'"))

    def pages_since(self, run: int) -> int:
        """Count the pages that no run before this one had stored."""
        earlier = "select url from _answers where final and outcome = 'ok' and run < ?"
        return int(
            self.value(f"select count(*) from _finishes anti join ({earlier}) using (url) where outcome = 'ok'", run)
        )

    def totals(self) -> Totals:
        reasons: defaultdict[str, Counter[str]] = defaultdict(Counter)
        left_out = Counter[str]()
        query = "select state, reason, left_out_as, count(*) from _urls group by all order by reason"
        for state, reason, cause, count in self._rows(query):
            reasons[state][reason] += count
            if cause:
                left_out[cause] += count
        sitemaps = self.record(
            "select count(*) filter (state = 'waiting') as waiting, count(left_out_as) as left_out from _sitemaps"
        )
        if sitemaps["left_out"]:
            left_out["sitemap"] = sitemaps["left_out"]
        return Totals(
            pages=self.pages() if reasons["waiting"] else reasons["fetched"]["ok"],
            fetched=reasons["fetched"].total(),
            failed=dict(reasons["failed"].most_common()),
            skipped=dict(reasons["skipped"].most_common()),
            waiting=reasons["waiting"].total(),
            sitemaps_waiting=sitemaps["waiting"],
            left_out=dict(left_out.most_common()),
            background_waiting=self.value("select count(*) from _background_requests where state = 'waiting'"),
            lacks_seeds=self.lacks_seeds,
        )

    def left_out(self, totals: Totals) -> list[LeftOut]:
        """Explain what keeps the crawl from being complete.

        A URL that only waits for its turn is not left out, but a page or sitemap on an origin that was set aside is.
        """
        return explained({**totals.left_out, "unreachable": self.unreachable(totals)})

    def unreachable(self, totals: Totals) -> int:
        """Count the pages and sitemaps that are waiting on origins that were set aside."""
        waiting = self._waiting(on_origins_set_aside=True) if not totals.is_all_done and self.set_aside() else {}
        return waiting.get(Kind.PAGE, 0) + waiting.get(Kind.SITEMAP, 0)

    def stranded(self) -> int:
        """Count the requests of every kind that are waiting although their origin was not set aside."""
        return sum(self._waiting(on_origins_set_aside=False).values())

    def _waiting(self, *, on_origins_set_aside: bool) -> dict[str, int]:
        """Count the waiting requests by kind."""
        query = f"""
            select kind, count(*) from (
                select '{Kind.PAGE}' as kind, url from frontier
                union all select kind, url from _other_requests where state = 'waiting'
            )
            where (_origin(url) || '/' in (select url from _set_aside)) = ? group by kind"""
        return self.counts(query, on_origins_set_aside)

    def set_aside(self) -> list[tuple[str, str, str]]:
        """Return the root URL, the host and the cause, for each origin that the latest run gave up on."""
        return self._rows("select url, host, detail from _set_aside order by url")

    def link_check_counts(self) -> tuple[int, int]:
        """Return the number of URLs that were checked, and the number of rows of `broken_links`."""
        checked = self.value("select count(*) from link_checks where state in ('ok', 'failed')")
        return checked, self.value("select count(*) from broken_links")

    def seconds_spent(self) -> float:
        """Add up the lengths of the runs that were no recrawls.

        A run that was killed left no record of its length. The span of its requests, less its pauses, stands in.
        """
        query = """
            with spans as (
                select run, min(fetched_at) as began, max(fetched_at) as ended from _fetches group by run
            ), lengths as (
                select run, epoch(ended - began) - _seconds_paused(began, ended) as length from spans
            )
            select coalesce(sum(coalesce(seconds, length)), 0)
            from (select run, seconds from _run_ended) full join lengths using (run)
            anti join _rounds using (run)"""
        return float(self.value(query))

    def last_ending(self) -> Ending | None:
        """Return how the latest run ended, or None if it did not live to record that."""
        ending: Ending | None = self.value("select any_value(ending) from _run_ended where run = ?", self._run)
        return ending

    def has_bodies(self) -> bool:
        return bool(self._rows("select 1 from _fetches where kind = 'page' and body is not null limit 1"))

    def scope_changes(self, most: int) -> list[str]:
        """Say in words what the seeds' redirects brought into the scope of the latest run."""
        query = """
            with latest as (
                from _scope_extended where run = ?
                qualify row_number() over (partition by url order by extent = 'site' desc, decided_at desc) = 1
            )
            select seed, url, extent, covers, count(*) over () as total from latest
            anti join (select url from _fetches where final and depth = 0 and outcome = 'redirect') using (url)
            order by seed, url limit ?"""
        rows = self.records(query, self._run, most)
        lines = [
            f"{row['seed']} leads to {row['url']}, so {_EXTENTS_IN_WORDS[row['extent']].format(row['covers'])}"
            for row in rows
        ]
        more = rows[0]["total"] - len(rows) if rows else 0
        return [*lines, f"{more:,} more seeds lead elsewhere"] if more else lines

    def slow_patterns(self, most: int) -> list[str]:
        """Name each pattern of the scope that took too long, with a URL on which it did."""
        query = f"""
            select min(url) || ': ' || detail from _settled where reason = '{Skip.SLOW_PATTERN}'
            group by detail order by count(*) desc, detail limit ?"""
        return [line for (line,) in self._rows(query, most)]

    def seed_problems(self, most: int) -> list[str]:
        """Name each seed that failed or was refused, unless another spelling of it was tried in its place."""
        query = f"""
            select url || ': ' || reason || coalesce(' (' || detail || ')', '')
            from _settled where depth = 0 and state <> 'fetched'
                and reason not in ('{Skip.NO_HTTPS}', '{Skip.WWW_ONLY}')
            order by url limit ?"""
        return [line for (line,) in self._rows(query, most)]

    def plugin_errors(self, most: int) -> tuple[int, list[str]]:
        """Return the number of URLs on which a plug-in failed, and the commonest errors, each with one of its URLs."""
        query = f"""
            select sum(count(*)) over () as total, min(url) || ': ' || cause as line from (
                select url, plugin_error as cause from _pages where plugin_error is not null
                union all select url, detail from _settled where reason = '{Skip.PLUGIN_ERROR}'
            ) group by cause order by count(*) desc, cause limit ?"""
        rows = self.records(query, most)
        return int(rows[0]["total"]) if rows else 0, [row["line"] for row in rows]

    def rendering(self, most: int) -> Rendering:
        query = """
            select needs_rendering, cause, count(*) as pages, min(url) as url, sum(count_if(rendered)) over () as total
            from (
                select url, rendered, needs_rendering, coalesce(render_error, if(needs_rendering, ?, null)) as cause
                from _pages where rendered or needs_rendering or render_error is not null
                union all
                select url, false, false, error from _fetches
                where outcome = 'not_rendered' and round = (select max(round) from _fetches)
            )
            group by needs_rendering, cause
            qualify row_number() over (partition by needs_rendering order by cause is null, pages desc, cause) <= ?
            order by pages desc, cause"""
        rows = self.records(query, FOUND_TO_NEED_RENDERING, most)
        return Rendering(
            rendered=int(rows[0]["total"]) if rows else 0,
            errors={row["cause"]: row["pages"] for row in rows if row["needs_rendering"]},
            warnings=[f"{row['url']}: {row['cause']}" for row in rows if row["cause"] and not row["needs_rendering"]],
        )

    def notable_hosts(self) -> tuple[list[HostLine], list[HostLine]]:
        """Return the hosts with the most URLs, and the hosts with the most errors."""
        query = """
            with queued as (
                select _host(url) as host, count(*) as urls from frontier group by all
            ), last_errors as (
                select host, arg_max(error, (kind = 'page', fetched_at)) as last_error
                from _fetches where is_error group by host
            )
            select host, coalesce(pages, 0) as pages, coalesce(urls, 0) as waiting, coalesce(errors, 0) as errors,
                coalesce(set_aside, if(errors > 0, last_error, null)) as problem
            from hosts full join queued using (host) left join last_errors using (host)
            qualify row_number() over (order by coalesce(pages, 0) + coalesce(urls, 0) desc, host) <= $1
                or row_number() over (order by coalesce(errors, 0) desc, host) <= $1"""
        return notable([HostLine(**row) for row in self.records(query, NOTABLE_HOSTS)])
