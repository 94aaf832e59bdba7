"""The output read for a recrawl: its rounds, and what is known of each page's changes."""

import secrets
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from raycrawl.records.decisions import EditJudged
from raycrawl.records.outcomes import Skip
from raycrawl.schedule.partition import partition_of_host, partitions_of_shard
from raycrawl.store.files.folder import Folder, Run
from raycrawl.store.query.pieces import WHOLE, Piece, narrow
from raycrawl.store.query.reader import Reader
from raycrawl.store.query.views import sql_file
from raycrawl.store.tables.writer import DecisionWriter

PAGES_AT_ONCE = 50_000
# A round is over if its run had one of these endings.
_ENDED = "('finished', 'hosts_set_aside', 'budget')"
# These are the headers that web/http/validators.py reads.
_VALIDATORS = """
    create or replace macro _validators(headers) as {'etag': headers['etag'], 'date': headers['date'],
        'last-modified': headers['last-modified'], 'content-length': headers['content-length'],
        'x-robots-tag': headers['x-robots-tag']}"""
# Whether a URL with this outcome may be requested again. A form is posted only once.
_CAN_REVISIT = """
    create or replace macro _can_revisit(url, outcome) as
    outcome not in ('too_large', 'too_complex') and not _is_form(url)"""


class RoundCounts(NamedTuple):
    """The requests for pages in one round of a recrawl, and the changes that they found."""

    round: int
    requests: int
    unchanged: int
    failed: int
    created: int
    updated: int
    deleted: int


class History(Reader):
    """Reads what a recrawl plans from. Call `gather` once, and then read its result through `parts`.

    To read one piece of the crawl, first call one of the `narrow_` methods.
    """

    def __init__(self, folder: Folder, *, is_fixed: bool = False) -> None:
        super().__init__(folder, is_fixed=is_fixed)
        self._piece = WHOLE
        self.run(f"create macro _is_own(url) as true; {_CAN_REVISIT}")

    def narrow_to_urls(self, piece: Piece) -> None:
        """Keep to the URLs that hash to a piece. This suits work on each URL alone, even in a crawl of one host."""
        if piece != WHOLE:
            self._narrow(piece, piece.holds("url"), "_is_own(url)")

    def narrow_to_hosts(self, piece: Piece) -> None:
        """Keep to the hosts in a piece's range of partitions."""
        if piece == WHOLE:
            return
        partitions = partitions_of_shard(piece.number, piece.total)
        self._sql.create_function("_partition_of_host", partition_of_host, ["varchar"], "integer")
        self.run(f"""
            create table _own_hosts as
            with hosts as materialized (
                select host from _fetches union select host from _skipped where reason = '{Skip.ROBOTS}')
            from hosts where _partition_of_host(host) between {partitions.start} and {partitions.stop - 1}""")
        # A page is credited with the new pages that it has led to, so those on other hosts are read too.
        self.run("""
            create table _led_to as select distinct url from _fetches
            where host not in (from _own_hosts) and _host(via) in (from _own_hosts)""")
        self._narrow(piece, "_host(url) in (from _own_hosts)", "host in (from _own_hosts) or url in (from _led_to)")

    def _narrow(self, piece: Piece, is_own: str, is_read: str) -> None:
        """Sitemaps are always read, since one may list the URLs of any piece, or show a host's filler."""
        self._piece = piece
        self.run(f"create or replace macro _is_own(url) as {is_own}")
        narrow(self, "_fetches", f"kind = 'sitemap' or {is_read}")
        narrow(self, "_skipped", "_is_own(url)")

    def next_round(self, mode: str, budget: int | None) -> tuple[int, bool]:
        """Return the next round's number, and whether it resumes a round of the same command that was cut short."""
        query = f"""
            select round, mode = 'once' and mode = ? and budget is not distinct from ?
                and coalesce(ending not in {_ENDED}, true)
            from _rounds order by run desc limit 1"""
        last, is_resumed = next(iter(self._rows(query, mode, budget)), (0, False))
        return (last if is_resumed else last + 1), is_resumed

    def last_round(self) -> int:
        return int(self.value("select coalesce(max(round), 0) from _rounds"))

    def is_recrawling(self) -> bool:
        """Whether the latest run is a recrawl's."""
        return bool(self._rows("from _rounds where run = ?", self._run))

    def urls_left_out(self) -> int:
        return int(self.value("select count(left_out_as) from _settled where _is_own(url)"))

    def count_known_pages(self) -> tuple[int, float | None]:
        """Return what `gather` would return for all URLs, at a small part of its cost."""
        [(urls, first_at)] = self._rows("""
            select count(distinct url), epoch(min(fetched_at)) from _answers
            where final and kind = 'page' and url in (
                select url from _finishes where outcome <> 'sitemap' and _can_revisit(url, outcome))""")
        return urls, first_at

    def sweep_began(self) -> float | None:
        """Return the Unix time at which the latest sweep began, or None if no page was requested.

        A sweep is as many requests as there are stored pages.
        """
        pages = self.value("select count(*) from _finishes where outcome = 'ok'")
        requests = "from _fetches where kind = 'page'"
        # Half a request is added, so that rounding cannot pick the request before the first.
        earlier = min(max(1 - (pages - 0.5) / max(self.value(f"select count(*) {requests}"), 1), 0), 1)
        began: float | None = self.value(f"select quantile_disc(epoch(fetched_at), {earlier:.12f}) {requests}")
        return began

    def round_counts(self, since: int = 1) -> list[RoundCounts]:
        query = """
            select round, coalesce(columns(* exclude round), 0) as "\\0"
            from (select distinct round from _rounds where round >= ?)
            left join (
                select round, count(*) as requests, count_if(outcome = 'unchanged') as unchanged,
                    count(distinct url) filter (is_last and outcome not in (
                        'ok', 'unchanged', 'redirect', 'interrupted', 'wall')) as failed
                from (
                    select round, url, outcome, fetched_at = max(fetched_at) over (partition by round, url) as is_last
                    from fetches where kind = 'page' and round > 0
                ) group by round
            ) using (round)
            left join (
                select round, count_if(event = 'created') as created, count_if(event = 'updated') as updated,
                    count_if(event = 'deleted') as deleted
                from changes group by round
            ) using (round)
            order by round"""
        return [RoundCounts(**record) for record in self.records(query, since)]

    def record_edits(self, run: Run) -> None:
        """Store the size of each edit that has none yet."""
        decisions = DecisionWriter(run.folder, run.number, f"edits-{secrets.token_hex(8)}")
        for rows in self.batches("select url, size, fetch_id from _unjudged"):
            decisions.record(EditJudged(url, size, fetch_id) for url, size, fetch_id in rows)
        decisions.flush()

    def runs_without_bodies(self) -> list[int]:
        """Return the runs that had `store.body: false`. One row of each shows that, so few bodies are read."""
        pages = "from _fetches where kind = 'page' and outcome = 'ok' and digest is not null"
        runs = [run for (run,) in self._rows(f"select distinct run {pages}")]
        return [run for run in runs if self.value(f"select body is null {pages} and run = ? limit 1", run)]

    def gather(
        self, round: int, *, most: int | None = None, runs_without_bodies: Sequence[int] = (), ranks: Any = None
    ) -> tuple[int, float | None]:
        """Build the tables that `parts` reads. With `most`, take a sample of about that many URLs.

        `ranks` is a table from `best_ranks`. Without it, all pages have the same importance.
        Return the number of URLs, and the Unix time at which the first of them was fetched.
        """
        sampling = 1 + self.value("select count(*) from _finishes") // most if most else 1
        self.run(f"set variable _round = {round}; set variable _sampling = {sampling}; {_VALIDATORS}")
        self.run("set variable _runs_without_bodies = ?::int[]", list(runs_without_bodies))
        self.run(f"set variable _piece = {self._piece.number}")
        if ranks is not None:
            self.take("_ranks", ranks)
        self.run(sql_file("history"))
        [(urls, first_at)] = self._rows("select count(*), min(first_at) from _known_pages")
        return urls, first_at

    def parts(self) -> Iterator[tuple[Any, Any]]:
        """Yield the known pages in batches, sorted by host. Each batch is a pair of Arrow tables.

        The first has the pages. The second has their observations, whose column `page` is a row number of the first.
        """
        for start in range(0, self.value("select count(*) from _known_pages"), PAGES_AT_ONCE):
            part = f"where page >= {start} and page < {start + PAGES_AT_ONCE}"
            query = f"select * replace (page - {start} as page) from _recent_observations {part}"
            with self._explained():
                pages = self._sql.sql(f"from _known_pages {part} order by page").to_arrow_table()
                observations = self._sql.sql(query).to_arrow_table()
            yield pages, observations

    def forbidden(self, round: int) -> Iterator[list[tuple[str, int, str | None]]]:
        """Yield the URL, depth and `via` of each page that robots.txt has always refused, but not yet in this round."""
        query = f"""
            select url, depth, via from skipped anti join _finishes using (url)
            anti join (from _skipped join _rounds using (run) where round = ?) using (url)
            where reason = '{Skip.ROBOTS}' and _origin(url) || '/' not in (select url from _set_aside)"""
        return self.batches(query, round)

    def sitemaps(self, round: int, most: int | None) -> Any:
        """Return an Arrow table of the sitemaps that this round has not read, with the longest unread first.

        With a limit `most`, the sitemaps that have never worked are left out. Those that the round has read count
        towards it.
        """
        self.run(_VALIDATORS)
        query = """
            select url, last.depth, last.via, last.hops, last.cash, last.content_id, last.digest, validators
            from (
                select url, max(fetched_at) as asked_at, max(round) as round, bool_or(outcome = 'ok') as has_worked,
                    arg_max({'depth': depth, 'via': via, 'hops': hops, 'cash': cash, 'digest': digest,
                        'content_id': if(outcome = 'ok', fetch_id, null)}, fetched_at)
                        filter (concluded) as last,
                    -- Every fourth request has no validators, in case the server answers 304 wrongly.
                    if(count_if(status = 304) < 3 * count_if(status = 200),
                        arg_max(_validators(headers), fetched_at) filter (status = 200), null) as validators
                from _fetches where kind = 'sitemap'
                group by url, _site(_sitemap_owner(url, depth, via))
            )
            where last is not null and (has_worked or $most is null)
            qualify round < $round and ($most is null or row_number() over (order by round < $round, asked_at) <= $most)
            order by asked_at"""
        with self._explained():
            return self._sql.sql(query, params={"round": round, "most": most}).to_arrow_table()
