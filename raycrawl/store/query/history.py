"""The output read for a recrawl: its rounds, and what is known of each page's changes."""

from collections.abc import Iterator, Sequence
from importlib.resources import files
from typing import Any, NamedTuple

from raycrawl.records.decisions import EditJudged
from raycrawl.records.outcomes import Skip
from raycrawl.store.files.folder import Run
from raycrawl.store.query.reader import Reader
from raycrawl.store.tables.writer import DecisionWriter

_BATCH = 50_000
_ENDED = "('finished', 'hosts_set_aside', 'budget')"
# What web/http/validators.py reads.
_VALIDATORS = """
    create or replace macro _validators(headers) as {'etag': headers['etag'], 'date': headers['date'],
        'last-modified': headers['last-modified'], 'content-length': headers['content-length'],
        'x-robots-tag': headers['x-robots-tag']}"""


class RoundCounts(NamedTuple):
    round: int
    requests: int
    unchanged: int
    failed: int
    created: int
    updated: int
    deleted: int


class History(Reader):
    def next_round(self, mode: str, budget: int | None) -> tuple[int, bool]:
        """Its number, and whether it is the last one again, since the same command was cut short."""
        query = f"""
            select round, mode = 'once' and mode = ? and budget is not distinct from ?
                and coalesce(ending not in {_ENDED}, true)
            from _rounds order by run desc limit 1"""
        last, is_resumed = next(iter(self._rows(query, mode, budget)), (0, False))
        return last + (not is_resumed), is_resumed

    def last_round(self) -> int:
        return int(self._rows("select coalesce(max(round), 0) from _rounds")[0][0])

    def is_recrawling(self) -> bool:
        """Whether the latest run is a recrawl's."""
        return bool(self._rows("from _rounds where run = ?", self._run))

    def urls_left_out(self) -> int:
        return int(self.value("select count(_left_out_as(state, reason, detail)) from _settled"))

    def round_counts(self, since: int = 1) -> list[RoundCounts]:
        query = """
            select round, columns(* exclude round) from (select distinct round from _rounds where round >= ?)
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
        return [RoundCounts(*(count or 0 for count in row)) for row in self._rows(query, since)]

    def record_edits(self, run: Run, author: str) -> None:
        """`author` must be new in the run."""
        decisions = DecisionWriter(run.folder, run.number, f"edits-{author}")
        for rows in self.batches("select url, size, fetch_id from _unjudged"):
            decisions.record(EditJudged(url, size, fetch_id) for url, size, fetch_id in rows)
        decisions.flush()

    def runs_without_bodies(self) -> list[int]:
        """Those that had `store.body: false`. One row of each shows it, which spares reading every body."""
        pages = "from _fetches where kind = 'page' and outcome = 'ok' and digest is not null"
        runs = [run for (run,) in self._rows(f"select distinct run {pages}")]
        return [run for run in runs if self._rows(f"select body is null {pages} and run = ? limit 1", run)[0][0]]

    def gather(
        self, round: int, *, most: int | None = None, runs_without_bodies: Sequence[int] = ()
    ) -> tuple[int, float | None]:
        """Ready `parts`, with a sample of about `most` URLs. Returns their number, and the time of the first."""
        sampling = 1 + self._rows("select count(*) from _finishes")[0][0] // most if most else 1
        self._rows(f"set variable _round = {round}; set variable _sampling = {sampling}; {_VALIDATORS}")
        self._rows("set variable _runs_without_bodies = ?::int[]", list(runs_without_bodies))
        self._rows(files(__package__).joinpath("sql/history.sql").read_text())
        urls, first_at = self._rows("select count(*), min(first_at) from _held")[0]
        return urls, first_at

    def parts(self) -> Iterator[tuple[Any, Any]]:
        """Arrow tables of `_held` and of their `_looks`, host by host."""
        for start in range(0, self._rows("select count(*) from _held")[0][0], _BATCH):
            part = f"where page >= {start} and page < {start + _BATCH}"
            with self._explained():
                held = self._sql.sql(f"from _held {part} order by page").to_arrow_table()
                looks = self._sql.sql(f"select * replace (page - {start} as page) from _looks {part}").to_arrow_table()
            yield held, looks

    def forbidden(self, round: int) -> Iterator[list[tuple[str, int, str | None]]]:
        """URLs that robots.txt has always refused, with their depths and sources, unless it has in this round."""
        query = f"""
            select url, depth, via from skipped anti join _finishes using (url)
            anti join (from _decisions join _rounds using (run) where round = ? and kind = 'skip') using (url)
            where reason = '{Skip.ROBOTS}' and _origin(url) || '/' not in (select url from _set_aside)"""
        return self.batches(query, round)

    def sitemaps(self, round: int, most: int | None) -> Any:
        """An Arrow table of those not read in this round, longest unread first. A limit leaves out the barren."""
        self._rows(_VALIDATORS)
        query = """
            select url, last.depth, last.via, last.hops, last.cash, last.content_id, last.digest, validators
            from (
                select url, max(fetched_at) as asked_at, max(round) as round, bool_or(outcome = 'ok') as has_worked,
                    arg_max({'depth': depth, 'via': via, 'hops': hops, 'cash': cash, 'digest': digest,
                        'content_id': if(outcome = 'ok', fetch_id, null)}, fetched_at)
                        filter (entries is not null) as last,
                    -- Now and then one is read whole, in case its validators lie.
                    if(count_if(status = 304) < 3 * count_if(status = 200),
                        arg_max(_validators(headers), fetched_at) filter (status = 200), null) as validators
                from _fetches where kind = 'sitemap'
                group by url, _site(if(depth = 0, url, via))
            )
            where round < $round and last is not null and (has_worked or $most is null)
            order by asked_at limit $most"""
        with self._explained():
            return self._sql.sql(query, params={"round": round, "most": most}).to_arrow_table()
