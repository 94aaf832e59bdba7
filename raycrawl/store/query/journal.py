"""The output read as a journal: what a run must be told about the runs before it, in order to resume the crawl."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import groupby
from typing import Any

from raycrawl.config.job import Job
from raycrawl.records.decisions import RENDER, RequestQueued, Requeued
from raycrawl.records.history import HostHistory, IgnoredParameter, StoredPage
from raycrawl.records.kinds import Kind
from raycrawl.records.logins import LOGIN_FAILED
from raycrawl.records.outcomes import Skip
from raycrawl.records.requests import Request
from raycrawl.schedule.admission.scope import MAX_REDIRECTS
from raycrawl.schedule.priority.cash import cash_flow
from raycrawl.store.query.reader import FrugalReader, Record
from raycrawl.store.query.views import sql_file

# It took requests to decide on these refusals, so they stand. Each run judges every other refusal anew.
_LASTING_SKIPS = f"('{Skip.ROBOTS}', '{Skip.NO_HTTPS}', '{Skip.WWW_ONLY}', '{Skip.TRAP}')"
# A user who gives a URL as a seed overrules the guess that it is a trap.
_IS_TRAPPED_SEED = f"""(reason = '{Skip.TRAP}' and url in (
    select url from _seed_added where url in (select url from _skipped where reason = '{Skip.TRAP}')))"""
_IS_RESULT_PAGE = f"reason in ('{Skip.RESULT_PAGE}', '{Skip.MAX_FORM_REQUESTS}')"
# This is the condition, on a URL, a sitemap or a link check, that no later run needs to look at it.
_IS_DONE = f"(state <> 'waiting' and (state <> 'skipped' or (reason in {_LASTING_SKIPS} and not {_IS_TRAPPED_SEED})))"

SEEDS_AT_ONCE = 2000  # A shard that is open gives no leases while it takes in a batch.


class Journal(FrugalReader):
    """Reads back the state from which shards are rebuilt, at the start of a run or after a shard has died.

    A crawl may not fit in memory, so most methods yield batches. The reader runs one query at a time: use up one
    method's batches before you call another.
    """

    @cached_property
    def has_history(self) -> bool:
        """Whether the output holds anything but seeds. If it does not, only the seeds need to be read back."""
        return bool(self.value("select exists (from _fetches) or exists (from _decisions where kind <> 'seed')"))

    def _history(self, query: str, *parameters: Any) -> Iterable[list[Any]]:
        """Run a query that has no rows in a new crawl. Merely planning all of these would delay its first request."""
        return self.batches(query, *parameters) if self.has_history else ()

    def _history_records(self, query: str, *parameters: Any) -> Iterable[list[Record]]:
        return self.record_batches(query, *parameters) if self.has_history else ()

    def seed_urls(self) -> Any:
        """Return the URL of each seed, as a stream of Arrow batches."""
        return self.stream("select url from _seed_added where depth = 0")

    def not_added(self, urls: list[str]) -> list[str]:
        """Return those of the URLs that are neither seeds nor examples yet."""
        known = {url for (url,) in self._rows("select url from _seed_added where url in (select unnest(?))", urls)}
        return [url for url in dict.fromkeys(urls) if url not in known]

    def count_seeds(self) -> int:
        return int(self.value("select count(*) from _seed_added where depth = 0"))

    def seeds(self, *, done: bool | None = None) -> Iterator[list[Request]]:
        """Yield all the seeds, or those that need nothing more, or the others. They are neither sorted nor grouped.

        So the first batch of a long list comes at once, and the list's length costs no memory.
        """
        finished = f"select _fingerprint(url) from _settled where {_IS_DONE}"
        return self._seeds("true" if done is None else f"(_fingerprint(url) in ({finished})) = {done}")

    def seeds_given_to(self, run: int) -> Iterator[list[Request]]:
        """Yield the seeds that were new in that run, as `seeds` does."""
        return self._seeds(f"run = {run} and via is null")

    def _seeds(self, wanted: str) -> Iterator[list[Request]]:
        query = f"select url, via, reason is not distinct from 'bare' from _seed_added where depth = 0 and {wanted}"
        for rows in self.batches(query, batch=SEEDS_AT_ONCE):
            yield [Request(url, via=via, bare=bare) for url, via, bare in rows]

    def landings(self) -> Iterator[list[Request]]:
        """Yield each URL to which a seed has redirected, as if it had done so in one hop."""
        query = f"""
            with recursive redirects as materialized (
                select distinct url, links[1].target as target from _fetches
                where final and depth = 0 and outcome = 'redirect' and len(links) > 0
            ), landings(url, seed, hops, via) as (
                select distinct url, url, 0, null::varchar from _seed_added semi join redirects using (url)
                where depth = 0
                union
                select target, seed, hops + 1, url from landings join redirects using (url)
                where hops <= {MAX_REDIRECTS}
            )
            select url, seed, arg_min(via, hops) from landings
            group by url, seed having min(hops) > 0 order by min(hops)"""
        for rows in self._history(query):
            yield [Request(url, via=via, hops=1, trail=(seed,)) for url, seed, via in rows]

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
        for records in self._history_records(query, round, LOGIN_FAILED, self._run):
            yield list(map(_host_history, records))

    def settled(self, *, refused: bool) -> Iterator[list[str]]:
        """Yield the URLs that need nothing more. With `refused`, yield the skipped URLs that a run judges anew."""
        for rows in self._history(f"select url from _settled where {_IS_DONE} <> ?", refused):
            yield [url for (url,) in rows]

    def backlog(self, job: Job, *, with_seeds: bool = True) -> Iterator[tuple[list[Request], bool]]:
        """Yield the pages that are left to judge or fetch. All seeds come first, done or not, as they make the scope.

        Each batch comes with whether it is the crawl's own backlog. If it is not, only a recrawl has found its URLs.
        `with_seeds` is false if the caller has read `seeds` instead.
        """
        # A form's search decides which of its result pages are fetched, for as long as forms are filled in.
        governed = _IS_RESULT_PAGE if job.forms.submit else "false"
        flow = cash_flow(job.order)
        self.run(f"""
            set variable _cash_factor = {flow.factor}; set variable _cash_bonus = {flow.bonus};
            set variable _counts_origin_links = {job.order == "blend"}; set variable _with_seeds = {with_seeds};
            create or replace temp view _done as select url from _settled where {_IS_DONE} or {governed}""")
        # Each statement is run by itself, so that one which runs out of memory can be run again.
        for statement in filter(None, sql_file("backlog").split(";\n")):
            self.run(statement)
        for records in self.record_batches("from _backlog"):
            for is_backlog, part in groupby(records, lambda record: record.pop("is_backlog")):
                yield [Request(**record) for record in part], is_backlog

    def awaiting_render(self) -> Iterator[list[Request]]:
        """Yield the stored pages that are waiting to be rendered. They are a part of the backlog too."""
        for records in self.record_batches("select url, depth, via, hops, cash from _awaiting_render order by depth"):
            yield [Request(**record) for record in records]

    def sitemaps(self, *, done: bool) -> Iterator[list[Request]]:
        """Yield the sitemaps that need nothing more, or else those that are waiting or that a run judges anew."""
        query = f'select url, via, cash, hops, is_foreign as "foreign" from _sitemaps where {_IS_DONE} = ?'
        for records in self._history_records(query, done):
            yield [Request(kind=Kind.SITEMAP, depth=1, **record) for record in records]

    def background_requests(self, *, done: bool) -> Iterator[list[Request]]:
        """Yield the background requests that need nothing more, or else those that are waiting or are judged anew.

        One that was refused as unsafe keeps that mark, since the link's markup is not read again.
        """
        query = f"""
            select kind, url, depth, via, hops, reason is not distinct from '{Skip.UNSAFE}' as unsafe
            from _background_requests where {_IS_DONE} = ?"""
        for records in self._history_records(query, done):
            yield [Request(kind=Kind(record.pop("kind")), cash=0.0, **record) for record in records]

    def origins_not_searched(self) -> list[str]:
        """Return the origins that gave a page, but whose run ended before it had looked for their sitemaps."""
        query = """
            select _origin(url) from _fetches where final and outcome <> 'redirect' and not predates_sitemaps
            except select origin from _sitemap_named"""
        return [origin for rows in self._history(query) for (origin,) in rows]

    def votes(self) -> Iterator[list[tuple[str, str]]]:
        """Yield each pair of domains of which the first links to the second."""
        return self.batches("select voter, domain from _votes")

    def links_to_waiting(self) -> Iterator[list[tuple[float | None, str | None, str | None, list[list[str]]]]]:
        """Yield what a focused crawl needs in order to score its waiting URLs again.

        That is, for each page or sitemap: its relevance, its title and its text (those two only if it has no stored
        relevance), and the target and anchor of each of its links to a URL that is not done.
        """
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

    def requeue_failed(self) -> Iterator[Requeued | RequestQueued]:
        """Yield the decisions of `--retry-failed`. They queue again what has failed, or was refused by robots.txt.

        A form that has failed may have been posted, so it stays failed.
        """
        return self._requeue(f"state = 'failed' and not _is_form(url) or reason = '{Skip.ROBOTS}'", "retry_failed")

    def requeue_skipped(self, reason: Skip) -> Iterator[Requeued | RequestQueued]:
        """Yield the decisions that would queue again what was refused for that reason."""
        return self._requeue(f"state = 'skipped' and reason = '{reason}'", reason)

    def requeue_unrendered(self) -> Iterator[Requeued]:
        """Yield the decisions that would queue again each stored page that needs rendering."""
        for rows in self.batches("select url, depth, via from _pages where needs_rendering"):
            yield from (Requeued(url, RENDER, depth, via) for url, depth, via in rows)

    def _requeue(self, condition: str, cause: str) -> Iterator[Requeued | RequestQueued]:
        for rows in self.batches(f"select url, depth, via from _settled where {condition}"):
            yield from (Requeued(url, cause, depth, via) for url, depth, via in rows)
        for rows in self.batches(f"select kind, url, depth, via from _other_requests where {condition}"):
            yield from (RequestQueued(Kind(kind), url, depth, via) for kind, url, depth, via in rows)


def _host_history(record: Record) -> HostHistory:
    record["ignored"] = [IgnoredParameter(**each) for each in record["ignored"]]
    record["witness"] = record["witness"] and StoredPage(**record["witness"])
    return HostHistory(**record)
