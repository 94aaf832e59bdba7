"""The output read as one journal. What can be read a few partitions at a time is in reader.py."""

from collections.abc import Iterator
from typing import Any

from raycrawl.records.decisions import RENDER, RequestQueued, Requeued
from raycrawl.records.kinds import Kind
from raycrawl.records.outcomes import Skip
from raycrawl.store.query.reader import BoundedReader

# It took requests to decide on these refusals, so they stand. Each run judges every other refusal anew.
_LASTING_SKIPS = f"('{Skip.ROBOTS}', '{Skip.NO_HTTPS}', '{Skip.WWW_ONLY}', '{Skip.TRAP}')"
# A user who gives a URL as a seed overrules the guess that it is a trap.
_IS_TRAPPED_SEED = f"""(reason = '{Skip.TRAP}' and url in (
    select url from _seed_added where url in (select url from _skipped where reason = '{Skip.TRAP}')))"""
# This is the condition, on a URL, a sitemap or a link check, that no later run needs to look at it.
IS_DONE = f"(state <> 'waiting' and (state <> 'skipped' or (reason in {_LASTING_SKIPS} and not {_IS_TRAPPED_SEED})))"


class Journal(BoundedReader):
    """Reads what a new run has to know of the earlier ones: their seeds, and what is to be queued again.

    A crawl may not fit in memory, so most methods yield batches. The reader runs one query at a time: use up one
    method's batches before you call another.
    """

    def seed_urls(self) -> Any:
        """Return the URL of each seed, as a stream of Arrow batches."""
        return self.stream("select url from _seed_added where depth = 0")

    def not_added(self, urls: list[str]) -> list[str]:
        """Return those of the URLs that are neither seeds nor examples yet."""
        known = {url for (url,) in self._rows("select url from _seed_added where url in (select unnest(?))", urls)}
        return [url for url in dict.fromkeys(urls) if url not in known]

    def links_to_waiting(self) -> Iterator[list[tuple[float | None, str | None, str | None, list[list[str]]]]]:
        """Yield what a focused crawl needs in order to score its waiting URLs again.

        That is, for each page or sitemap: its relevance, its title and its text (those two only if it has no stored
        relevance), and the target and anchor of each of its links to a URL that is not done.
        """
        query = f"""
            with open as (
                select fetch_id, list([link.target, link.anchor]) as links
                from (select fetch_id, unnest(links) as link from _current)
                where not link.nofollow and link.target not in (select url from _settled where {IS_DONE})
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
        # Most crawls have no such row, which is much quicker to find out than which rows are current.
        query = (
            f"select exists (from _fetches where needs_rendering) or exists (from _requeued where reason = '{RENDER}')"
        )
        if not self.value(query):
            return
        for rows in self.batches("select url, depth, via from _pages where needs_rendering"):
            yield from (Requeued(url, RENDER, depth, via) for url, depth, via in rows)

    def _requeue(self, condition: str, cause: str) -> Iterator[Requeued | RequestQueued]:
        for rows in self.batches(f"select url, depth, via from _settled where {condition}"):
            yield from (Requeued(url, cause, depth, via) for url, depth, via in rows)
        for rows in self.batches(f"select kind, url, depth, via from _other_requests where {condition}"):
            yield from (RequestQueued(Kind(kind), url, depth, via) for kind, url, depth, via in rows)
