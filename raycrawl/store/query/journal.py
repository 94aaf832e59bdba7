"""The output read as a journal: what a run has to be told of the runs before it, and what they add up to."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping
from importlib.resources import files
from itertools import groupby
from typing import Any, NamedTuple

from raycrawl.completeness import LeftOut, explained
from raycrawl.config.job import Job
from raycrawl.records.decisions import Decision, RequestQueued, Requeued
from raycrawl.records.history import HostHistory
from raycrawl.records.kinds import Kind
from raycrawl.records.outcomes import Skip
from raycrawl.records.requests import Request
from raycrawl.store.files.folder import Folder
from raycrawl.store.query.reader import OutOfMemory, Reader
from raycrawl.summaries import NOTABLE_HOSTS, Ending, HostLine, notable

# These took requests to decide, so they stand. Every other refusal is judged anew, under this run's settings.
_LASTING_SKIPS = f"('{Skip.ROBOTS}', '{Skip.NO_HTTPS}', '{Skip.WWW_ONLY}', '{Skip.TRAP}')"
_IS_TRAPPED_SEED = f"(reason = '{Skip.TRAP}' and url in (select url from _decisions where kind = 'seed'))"
_IS_DONE = f"(state <> 'skipped' or (reason in {_LASTING_SKIPS} and not {_IS_TRAPPED_SEED}))"

_SCOPES = {
    "site": "all of {} is in scope",
    "prefix": "only {} and what lies under it is in scope there",
    "page": "only that page is in scope there",
}
_MEMORY_PER_CPU = 5 * 10**8


class Totals(NamedTuple):
    pages: int
    fetched: int
    failed: dict[str, int]
    skipped: dict[str, int]
    waiting: int
    sitemaps_waiting: int = 0
    left_out: Mapping[str, int] = {}  # the URLs that keep the crawl from being complete, but for those waiting
    link_checks_waiting: int = 0

    @property
    def is_all_done(self) -> bool:
        return not (self.waiting or self.sitemaps_waiting or self.link_checks_waiting)

    def verdict_on(self, ending: Ending) -> Ending:
        """The output has the last word on whether anything is left."""
        if self.is_all_done:
            return "finished"
        return "hosts_set_aside" if ending == "finished" else ending


class Journal(Reader):
    def __init__(self, folder: Folder, *, is_fixed: bool = False) -> None:
        super().__init__(folder, is_fixed=is_fixed)
        self.limit_memory(_MEMORY_PER_CPU * max(os.cpu_count() or 1, 2))  # the crawl needs the rest

    def batches(self, query: str, *parameters: Any, **options: Any) -> Iterator[list[Any]]:
        """Not every query can spill to disk, and a crawl must resume even so."""
        batches = super().batches(query, *parameters, **options)
        try:
            first = next(batches, None)
        except OutOfMemory:
            self._sql.execute("reset memory_limit")
            first = next(batches := super().batches(query, *parameters, **options), None)
        if first is not None:
            yield first
            yield from batches

    def pages(self) -> int:
        return int(self.value("select count(*) from _finishes where outcome = 'ok'"))

    def seeds(self) -> set[tuple[str, int]]:
        """With their depths."""
        return set(self._rows("select url, depth from _decisions where kind = 'seed'"))

    def seeds_and_landings(self) -> Iterator[list[Request]]:
        """The seeds, and then each URL to which one has redirected, as if in one hop."""
        query = """
            with recursive redirects as materialized (
                select distinct url, links[1].target as target from _fetches
                where final and depth = 0 and outcome = 'redirect' and len(links) > 0
            ), landings(url, seed, hops, via) as (
                select distinct url, url, 0, null::varchar from _decisions where kind = 'seed' and depth = 0
                union select target, seed, hops + 1, url from landings join redirects using (url) where hops <= 10
            )
            select url, seed, arg_min_null(via, hops) from landings group by url, seed order by min(hops)"""
        for rows in self.batches(query):
            yield [Request(url, via=via, hops=1, trail=(seed,)) if via else Request(url) for url, seed, via in rows]

    def front_pages(self) -> Iterator[list[tuple[str, str]]]:
        """Each front page that was probed, with the URLs that it led to as a JSON list."""
        return self.batches("select url, detail from _decisions where kind = 'scope' and reason = 'front_page'")

    def scope_changes(self, most: int) -> list[str]:
        """What the seeds' redirects brought into the scope of the latest run, in words."""
        query = """
            with latest as (
                from _decisions where kind = 'scope' and reason <> 'front_page' and run = $run
                qualify row_number() over (partition by url order by reason = 'site' desc, decided_at desc) = 1
            )
            select via, url, reason, detail, count(*) over () from latest
            anti join (select url from _fetches where depth = 0 and outcome = 'redirect' and final)
                using (url)
            order by via, url limit $most"""
        rows = [row for rows in self.batches(query, run=self._run, most=most) for row in rows]
        lines = [f"{seed} leads to {url}, so {_SCOPES[extent].format(where)}" for seed, url, extent, where, _ in rows]
        more = rows[0][-1] - len(rows) if rows else 0
        return [*lines, f"{more:,} more seeds lead elsewhere"] if more else lines

    def slow_patterns(self, most: int) -> list[str]:
        query = f"""
            select min(url) || ': ' || detail from _settled where reason = '{Skip.SLOW_PATTERN}'
            group by detail order by count(*) desc, detail limit ?"""
        return [line for (line,) in self._rows(query, most)]

    def seconds_spent(self) -> float:
        """A run that was killed left no record of its length, so its requests stand in. Recrawls do not count."""
        query = """
            with spans as (
                select run, min(fetched_at) as began, max(fetched_at) as ended from _fetches group by run
            ), lengths as (
                select run, epoch(ended - began) - _seconds_paused(began, ended) as length from spans
            )
            select coalesce(sum(coalesce(seconds, length)), 0)
            from (select run, seconds from _decisions where kind = 'run') full join lengths using (run)
            anti join _rounds using (run)"""
        return float(self._rows(query)[0][0])

    def second_chances(self) -> Iterator[Decision]:
        query = f"select url, depth, via from _settled where state = 'failed' or reason = '{Skip.ROBOTS}'"
        for rows in self.batches(query):
            yield from (Requeued(url, "retry_failed", depth, via) for url, depth, via in rows)
        yield from self._queued_again(f"state = 'failed' or reason = '{Skip.ROBOTS}'")

    def skipped_as(self, reason: Skip) -> Iterator[Requeued | RequestQueued]:
        """For each URL and sitemap that was refused for that reason, the decision that would queue it again."""
        for rows in self.batches("select url, depth, via from skipped where reason = ?", reason):
            yield from (Requeued(url, reason, depth, via) for url, depth, via in rows)
        yield from self._queued_again(f"state = 'skipped' and reason = '{reason}'")

    def _queued_again(self, condition: str) -> Iterator[RequestQueued]:
        query = f"select kind, url, depth, via from _other_requests where {condition}"
        for rows in self.batches(query):
            yield from (RequestQueued(Kind(kind), url, depth, via) for kind, url, depth, via in rows)

    def settled(self, *, refused: bool) -> Iterator[list[str]]:
        """The URLs that need nothing more, or with `refused` those that are skipped for now."""
        for rows in self.batches(f"select url from _settled where {'not' * refused} {_IS_DONE}"):
            yield [url for (url,) in rows]

    def hosts(self, round: int = 0) -> Iterator[list[HostHistory]]:
        query = """
            select host, pages, coalesce(delay, 0), coalesce(epoch(retry_at - now()), 0), coalesce(last_ms / 1000, 0),
                coalesce(received, 0), coalesce(ignored, []), coalesce(in_round, 0), witness
            from hosts left join (
                select host, max(fetched_at + to_seconds(duration_ms / 1000 + retry_after)) as retry_at,
                    arg_max(duration_ms, fetched_at) filter (fetched_at > now() - interval 5 minutes) as last_ms,
                    sum(coalesce(wire_bytes, bytes)) filter (round = $1) as received,
                    count(*) filter (round = $1 and kind = 'page') as in_round
                from _fetches group by host
            ) using (host)
            left join (
                select host, list([name, path, kind]) as ignored
                from _parameters where kind <> 'unchecked' group by host
            ) using (host)
            left join (
                select host, arg_min((url, title, sketch), (depth, hops, run, fetched_at)) as witness from _pages
                where not soft_404 or soft_404 is null group by host
            ) using (host)"""
        for rows in self.batches(query, round):
            yield [HostHistory(*row) for row in rows]

    def targets(self, job: Job) -> Iterator[tuple[list[Request], bool]]:
        """What is left to judge or fetch, and whether it is the crawl's own backlog rather than a recrawl's find.

        First come all seeds, done or not, since they make the scope.
        """
        self.run(f"""
            set variable _cash_factor = {job.cash_flow.factor}; set variable _cash_bonus = {job.cash_flow.bonus};
            set variable _counts_kin = {job.order == "blend"};
            create or replace temp view _done as select url from _settled where {_IS_DONE}""")
        for statement in files(__package__).joinpath("sql/backlog.sql").read_text().split(";\n")[:-1]:
            self.run(statement)
        names = [name for name, *_ in self._rows("describe _backlog") if name != "is_backlog"]
        for rows in self.batches("from _backlog"):
            for is_backlog, part in groupby(rows, lambda row: row[-1]):
                yield [Request(**dict(zip(names, row, strict=False))) for row in part], is_backlog

    def votes(self) -> Iterator[list[tuple[str, str]]]:
        return self.batches("select voter, domain from _votes")

    def links_to_waiting(self) -> Iterator[list[tuple[float | None, str | None, str | None, list[list[str]]]]]:
        """For each page its relevance, or else its title and text, and the targets and anchors of such links."""
        query = f"""
            with open as (
                select fetch_id, list([link.target, link.anchor]) as links
                from (select fetch_id, unnest(links) as link from _current)
                where not link.nofollow and link.target not in (select url from _settled where {_IS_DONE})
                group by fetch_id
            )
            select relevance, if(relevance is null, title, null), if(relevance is null, left(text, 20000), null),
                open.links
            from _fetches join open using (fetch_id)
            union all
            select 0, null, null, list([entry.url, '']) from _entries where not entry.is_sitemap group by fetch_id"""
        return self.batches(query, batch=500)

    def sitemaps(self, *, done: bool) -> Iterator[list[Request]]:
        query = f"""
            select url, via, cash, hops, is_foreign from _sitemaps
            where {"not" * (not done)} (state <> 'waiting' and {_IS_DONE})"""
        for rows in self.batches(query):
            yield [
                Request(url, 1, via, cash, hops, Kind.SITEMAP, foreign=foreign)
                for url, via, cash, hops, foreign in rows
            ]

    def link_checks(self, *, done: bool) -> Iterator[list[Request]]:
        """Yield the checks that need nothing more, or else those that are waiting or whose refusal is judged anew."""
        query = f"""
            select url, depth, via, hops, reason is not distinct from '{Skip.UNSAFE}' from _link_checks
            where (state <> 'waiting' and (state <> 'skipped' or reason = '{Skip.ROBOTS}')) = ?"""
        for rows in self.batches(query, done):
            yield [
                Request(url, depth, via, 0.0, hops, Kind.LINK_CHECK, unsafe=unsafe)
                for url, depth, via, hops, unsafe in rows
            ]

    def link_check_counts(self) -> tuple[int, int]:
        """Return the number of URLs that were checked, and the number of rows of `broken_links`."""
        checked = self.value("select count(*) from link_checks where state in ('ok', 'failed')")
        return checked, self.value("select count(*) from broken_links")

    def origins_not_searched(self) -> list[str]:
        """Those that gave a page, with no record of a search for sitemaps. Rows of format 1 have no `soft_404`."""
        query = """
            select _origin(url) from _fetches
            where final and outcome <> 'redirect' and not predates_sitemaps
            except select via from _decisions where kind = 'sitemap' and reason = 'named'"""
        return [origin for (origin,) in self._rows(query)]

    def totals(self) -> Totals:
        counts = {state: Counter[str]() for state in ("fetched", "failed", "skipped", "waiting")}
        left_out = Counter[str]()
        query = "select state, reason, _left_out_as(state, reason, detail), count(*) from urls group by all order by 2"
        for state, reason, cause, count in self._rows(query):
            counts[state][reason] += count
            left_out[cause] += count if cause else 0
        query = "select count(*), (from _sitemaps_left_out) from sitemaps where state = 'waiting'"
        sitemaps, left_out["sitemap"] = self._rows(query)[0]
        failed, skipped, left = (
            dict((+each).most_common()) for each in (counts["failed"], counts["skipped"], left_out)
        )
        fetched, waiting = counts["fetched"], counts["waiting"].total()
        checks = self.value("select count(*) from link_checks where state = 'waiting'")
        return Totals(fetched["ok"], fetched.total(), failed, skipped, waiting, sitemaps, left, checks)

    def left_out(self, totals: Totals) -> list[LeftOut]:
        """A URL that merely waits for its turn is not left out. One on a host that was set aside is."""
        query = """
            select count(*) from (select url from frontier union all select url from sitemaps where state = 'waiting')
            where _origin(url) || '/' in (select url from _set_aside)"""
        is_any_stuck = not totals.is_all_done and self.set_aside()
        return explained({**totals.left_out, "unreachable": self.value(query) if is_any_stuck else 0})

    def set_aside(self) -> list[tuple[str, str, str]]:
        """The root URL, the host and the cause, for each origin that the latest run gave up on."""
        return self._rows("select url, host, detail from _set_aside order by url")

    def stranded(self) -> int:
        """URLs that are waiting although their origin was not set aside."""
        query = """
            select count(*)
            from (select url from frontier union all select url from _other_requests where state = 'waiting')
            where _origin(url) || '/' not in (select url from _set_aside)"""
        return int(self._rows(query)[0][0])

    def seed_problems(self, most: int) -> list[str]:
        query = f"""
            select url || ': ' || reason || coalesce(' (' || detail || ')', '')
            from _settled where depth = 0 and state <> 'fetched'
                and reason not in ('{Skip.NO_HTTPS}', '{Skip.WWW_ONLY}')
            order by url limit ?"""
        return [line for (line,) in self._rows(query, most)]

    def plugin_errors(self, most: int) -> tuple[int, list[str]]:
        query = f"""
            select sum(count(*)) over (), min(url) || ': ' || cause from (
                select url, plugin_error as cause from _pages where plugin_error is not null
                union all select url, detail from _settled where reason = '{Skip.PLUGIN_ERROR}'
            ) group by cause order by count(*) desc, cause limit ?"""
        rows = self._rows(query, most)
        return int(rows[0][0]) if rows else 0, [line for _, line in rows]

    def has_bodies(self) -> bool:
        return bool(self._rows("select 1 from _fetches where kind = 'page' and body is not null limit 1"))

    def last_ending(self) -> Ending | None:
        """None if the latest run did not live to record its end."""
        query = "select reason from _decisions where kind = 'run' and run = ?"
        rows = self._rows(query, self._run)
        return rows[0][0] if rows else None

    def notable_hosts(self) -> tuple[list[HostLine], list[HostLine]]:
        """The hosts with the most URLs, and those with the most errors."""
        query = """
            with waiting as (
                select _host(url) as host, count(*) as n from frontier group by all
            ), problems as (
                select host, arg_max(error, (kind = 'page', fetched_at)) as problem
                from _fetches where error is not null group by host
            )
            select host, coalesce(pages, 0) as pages, coalesce(n, 0) as waiting, coalesce(errors, 0) as errors,
                coalesce(set_aside, if(errors > 0, problem, null))
            from hosts full join waiting using (host) left join problems using (host)
            qualify row_number() over (order by coalesce(pages, 0) + coalesce(n, 0) desc, host) <= $1
                or row_number() over (order by coalesce(errors, 0) desc, host) <= $1"""
        return notable([HostLine(*row) for row in self._rows(query, NOTABLE_HOSTS)])
