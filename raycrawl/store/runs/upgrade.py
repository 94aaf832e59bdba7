"""Giving a crawl from before format 5 back what the guesses of its day took from it.

This only adds decisions, and it is safe to do twice, so it comes before the manifest takes the new format.
"""

import re
from collections.abc import Iterator

from raycrawl.config.job import Job
from raycrawl.processing.responses import ResponseReader
from raycrawl.records.decisions import ContentKey, Decision, ParameterRule, Requeued, SeedAdded, WallVerdict
from raycrawl.records.fetches import Fetch, Result
from raycrawl.records.outcomes import Outcome, Skip
from raycrawl.records.requests import Request
from raycrawl.store.query.journal import Journal
from raycrawl.web.documents.walls import LONGEST_STUB

FIRST_CHECKED_FORMAT = 5

# These parameters were taken out of links by name if their values were long.
_DROPPED = r"(?i)[?&;](sid|sessid|sessionid|session_id|cfid)="
_HAD_ONE = re.compile(_DROPPED).search


def second_chances(journal: Journal, job: Job) -> Iterator[Decision]:
    yield from journal.skipped_as(Skip.TRAP)
    # A URL that was skipped for a parameter is judged anew by every run, so it is enough to end the rule.
    for rule in journal.records("select * from _parameters where kind = 'unchecked'"):
        yield ParameterRule(f"http://{_bracketed(rule['host'])}/", rule["name"], rule["path"], "lifted")
    for rows in journal.batches("select digest from _content_keys where content_key is not null"):
        yield from (ContentKey(digest, None) for (digest,) in rows)
    # A 403 may have been a wall, which nothing checked.
    query = "select url, depth, via from _settled where state = 'failed' and detail in ('HTTP 401', 'HTTP 403')"
    for rows in journal.batches(query):
        yield from (Requeued(url, "upgrade", depth, via) for url, depth, via in rows)
    yield from _from_stored_pages(journal, ResponseReader(job))


def _from_stored_pages(journal: Journal, reader: ResponseReader) -> Iterator[Decision]:
    """Read again the pages that may be challenges, or may have had a parameter taken out of their links."""
    query = f"""
        select url, depth, status, headers, body, epoch_us(fetched_at), [link.target for link in links] from _fetches
        where kind = 'page' and outcome = 'ok' and final and (
            strlen(coalesce(text, '')) <= {LONGEST_STUB} or regexp_matches(body::varchar, '{_DROPPED}'))"""
    for rows in journal.batches(query, batch=100):
        for url, depth, status, headers, body, started, known in rows:
            plain = {name: value for name, value in (headers or {}).items() if name != "content-encoding"}
            page = reader.read(Fetch(Request(url, 1), Result(Outcome.OK, status), 0.0, headers=plain), body or b"")
            if page.result.outcome is Outcome.WALL:
                yield WallVerdict(url, "confirmed", page.result.error, started=(started + 0.5) / 1e6)
            for target in page.links.anchors.keys() - page.links.nofollow - page.links.unsafe - set(known or ()):
                if _HAD_ONE(target):
                    yield SeedAdded(target, "upgrade", depth=depth + 1, via=url)


def _bracketed(host: str) -> str:
    return f"[{host}]" if ":" in host else host
