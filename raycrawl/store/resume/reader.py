"""What a shard is loaded with, at the start of a run or when it takes over from another, a step at a time."""

from collections.abc import Iterator
from functools import cached_property
from itertools import groupby

from raycrawl.config.job import Job
from raycrawl.records.history import HostHistory, IgnoredParameter, StoredPage
from raycrawl.records.kinds import Kind
from raycrawl.records.logins import LOGIN_FAILED
from raycrawl.records.outcomes import Skip
from raycrawl.records.requests import Request
from raycrawl.schedule.admission.scope import MAX_REDIRECTS
from raycrawl.schedule.partition import PARTITIONS
from raycrawl.schedule.priority.cash import cash_flow
from raycrawl.store.checkpoints.reader import PartitionReader
from raycrawl.store.query.reader import Record
from raycrawl.store.resume.journal import IS_DONE

_IS_RESULT_PAGE = f"reason in ('{Skip.RESULT_PAGE}', '{Skip.MAX_FORM_REQUESTS}')"
_AT_ONCE = 2000  # A shard that is open gives no leases while it takes in a batch.


class ResumeReader(PartitionReader):
    """Reads the hosts, the scope, the finished URLs and the waiting URLs that earlier runs have left.

    Each method reads the step that was last given to `select`, and yields batches. The reader runs one query at a
    time: use up one method's batches before you call another.
    """

    _has_landings = False

    @cached_property
    def has_history(self) -> bool:
        """Whether the crawl may hold anything but seeds. Merely planning the other queries delays a first request."""
        query = "select exists (from _new_fetches) or exists (from _new_decisions where kind <> 'seed')"
        return bool(self._parts or self.value(query))

    def seeds_for_scope(self, job: Job) -> Iterator[list[Request]]:
        """Yield enough seeds to make the scope. Unless their paths count, one for each origin will do."""
        alike = "url" if job.scope.mode == "prefix" else "_head(url)"
        for rows in self.batches(f"select min(url) from _seed_added where depth = 0 group by {alike}", batch=_AT_ONCE):
            yield [Request(url) for (url,) in rows]

    def landings(self) -> Iterator[list[Request]]:
        """Yield each URL to which a seed has redirected, as if it had done so in one hop."""
        if not self._has_landings:
            self._find_landings()
        query = "select url, seed, via from _landings where partition >= ? and partition < ? order by hops"
        for rows in self.batches(query, self.step.partitions.start, self.step.partitions.stop, batch=_AT_ONCE):
            yield [Request(url, via=via, hops=1, trail=(seed,)) for url, seed, via in rows]

    def _find_landings(self) -> None:
        """Redirects lead from partition to partition, so those of all partitions are read, once."""
        self.read_table("seed_redirects", range(PARTITIONS))
        self.run(f"""
            create table _landings as
            with recursive redirects as materialized (
                select distinct partition, url, via, is_from_seed from _seed_redirects
            ), landings(partition, url, seed, hops, via) as (
                select partition, url, via, 1, via from redirects where is_from_seed
                union
                select redirects.partition, redirects.url, seed, hops + 1, redirects.via
                from landings join redirects on redirects.via = landings.url where hops <= {MAX_REDIRECTS}
            )
            select partition, url, seed, min(hops) as hops, arg_min(via, hops) as via from landings
            where url <> seed group by partition, url, seed""")
        self._has_landings = True

    def backlog(self, job: Job) -> Iterator[tuple[list[Request], bool]]:
        """Yield the pages that are left to judge or fetch, and every seed. A slice begins with its seeds.

        Each batch comes with whether it is the crawl's own backlog. If it is not, only a recrawl has found its URLs.
        """
        # A form's search decides which of its result pages are fetched, for as long as forms are filled in.
        governed = _IS_RESULT_PAGE if job.forms.submit else "false"
        flow = cash_flow(job.order)
        self.run(f"""
            set variable _cash_factor = {flow.factor}; set variable _cash_bonus = {flow.bonus};
            set variable _slices = {self.step.slices}""")
        self.run(
            f"create or replace table _done as select _fingerprint(url) from _settled where {IS_DONE} or {governed}"
        )
        for targets in self.step.targets():
            self.read_sightings(targets)
            for records in self.record_batches("from _backlog", batch=_AT_ONCE):
                for is_backlog, part in groupby(records, lambda record: record.pop("is_backlog")):
                    yield [Request(**record) for record in part], is_backlog

    def front_pages(self) -> Iterator[list[tuple[str, str]]]:
        """Yield each front page that was probed, with the URLs that it led to as a JSON list."""
        return self.batches("select url, redirects from _front_page_probed")

    def hosts(self, round: int = 0) -> Iterator[list[HostHistory]]:
        """Yield each host that was contacted. Its bytes and its requests are counted for that round only.

        A page that is waiting to be rendered is not counted, since the shard counts it when it is fetched again. A
        rendered page is no witness, since a probe would see only its shell.
        """
        query = """
            select host, pages - coalesce(to_render, 0) as pages, coalesce(delay, 0) as delay,
                coalesce(epoch(retry_at - now()), 0) as retry_in,
                coalesce(last_ms / 1000, 0) as last_duration, coalesce(received, 0) as bytes,
                coalesce(ignored, []) as ignored, coalesce(in_round, 0) as requests, witness, login_failure
            from hosts left join (
                select host, max(fetched_at + to_seconds(duration_ms / 1000 + retry_after)) as retry_at,
                    arg_max(duration_ms, fetched_at) filter (fetched_at > now() - interval 5 minutes) as last_ms,
                    sum(wire_bytes) filter (round = $1) as received,
                    count(*) filter (round = $1 and kind = 'page') as in_round
                from _fetches group by host
            ) using (host)
            left join (
                select host, list({'name': name, 'path': path, 'state': kind}) as ignored
                from _parameters where kind <> 'unchecked' group by host
            ) using (host)
            left join (
                select host,
                    arg_min({'url': url, 'title': title, 'sketch': sketch}, (depth, hops, run, fetched_at)) as witness
                from _pages where not soft_404 and not rendered and not _has_payload(url) group by host
            ) using (host)
            left join (select host, count(*) as to_render from _awaiting_render group by host) using (host)
            left join (
                select host, min(detail) as login_failure from _origin_set_aside
                where reason = $2 and run = $3 group by host
            ) using (host)"""
        for records in self.record_batches(query, round, LOGIN_FAILED, self._run, batch=_AT_ONCE):
            yield list(map(_host_history, records))

    def settled(self, *, refused: bool) -> Iterator[list[str]]:
        """Yield the URLs that need nothing more. With `refused`, yield the skipped URLs that a run judges anew."""
        for rows in self.batches(f"select url from _settled where {IS_DONE} <> ?", refused):
            yield [url for (url,) in rows]

    def awaiting_render(self) -> Iterator[list[Request]]:
        """Yield the stored pages that are waiting to be rendered. They are a part of the backlog too."""
        for records in self.record_batches("select url, depth, via, hops, cash from _awaiting_render order by depth"):
            yield [Request(**record) for record in records]

    def sitemaps(self, *, done: bool) -> Iterator[list[Request]]:
        """Yield the sitemaps that need nothing more, or else those that are waiting or that a run judges anew."""
        query = f'select url, via, cash, hops, is_foreign as "foreign" from _sitemaps where {IS_DONE} = ?'
        for records in self.record_batches(query, done):
            yield [Request(kind=Kind.SITEMAP, depth=1, **record) for record in records]

    def background_requests(self, *, done: bool) -> Iterator[list[Request]]:
        """Yield the background requests that need nothing more, or else those that are waiting or are judged anew.

        One that was refused as unsafe keeps that mark, since the link's markup is not read again.
        """
        query = f"""
            select kind, url, depth, via, hops, reason is not distinct from '{Skip.UNSAFE}' as unsafe
            from _background_requests where {IS_DONE} = ?"""
        for records in self.record_batches(query, done):
            yield [Request(kind=Kind(record.pop("kind")), cash=0.0, **record) for record in records]

    def origins_not_searched(self) -> Iterator[list[str]]:
        """Yield the origins that gave a page, but whose run ended before it had looked for their sitemaps."""
        query = """
            select _origin(url) from _fetches where final and outcome <> 'redirect' and not predates_sitemaps
            except select origin from _searched_origins"""
        for rows in self.batches(query, batch=_AT_ONCE):
            yield [origin for (origin,) in rows]

    def votes(self) -> Iterator[list[tuple[str, str]]]:
        """Yield each pair of domains of which the first links to the second."""
        return self.batches("select voter, domain from _votes")


def _host_history(record: Record) -> HostHistory:
    record["ignored"] = [IgnoredParameter(**each) for each in record["ignored"]]
    record["witness"] = record["witness"] and StoredPage(**record["witness"])
    return HostHistory(**record)
