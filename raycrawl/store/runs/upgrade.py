"""The one-time upgrade of a crawl whose latest run had a format before 5.

Those formats refused URLs on guesses that nothing checked: traps, parameters, duplicates and walls. The upgrade
withdraws those guesses. It only adds decisions, and it is safe to do twice. So it is done before the manifest records
the new format, and a run that is killed in between does it again.
"""

import re
from collections.abc import Iterator

from raycrawl.config.job import Job
from raycrawl.processing.responses import ResponseReader
from raycrawl.records.decisions import ContentKey, Decision, ParameterRule, Requeued, SeedAdded, WallVerdict
from raycrawl.records.fetches import Fetch, Result
from raycrawl.records.outcomes import Outcome, Skip
from raycrawl.records.requests import Request
from raycrawl.store.files.folder import Folder
from raycrawl.store.resume.journal import Journal
from raycrawl.web.documents.walls import LONGEST_STUB

_FIRST_CHECKED_FORMAT = 5

# The older formats took these parameters out of links, without a check, if their values were long.
_DROPPED = r"(?i)[?&;](sid|sessid|sessionid|session_id|cfid)="
_HAS_DROPPED_PARAMETER = re.compile(_DROPPED).search


def is_needed(folder: Folder) -> bool:
    return folder.run_format() < _FIRST_CHECKED_FORMAT


def decisions(journal: Journal, job: Job) -> Iterator[Decision]:
    """Yield the decisions that withdraw the old guesses."""
    yield from journal.requeue_skipped(Skip.TRAP)
    # A URL that was skipped for a parameter is judged anew by every run, so it is enough to end the rule.
    for rule in journal.records("select * from _parameters where kind = 'unchecked'"):
        yield ParameterRule(f"http://{_bracketed(rule['host'])}/", rule["name"], rule["path"], "lifted")
    # An old content key was the digest of the page that a sketch took for the original.
    for rows in journal.batches("select digest from _content_keys where content_key is not null"):
        yield from (ContentKey(digest, None) for (digest,) in rows)
    # A 401 or a 403 may have come from a wall, and not from the page itself.
    query = "select url, depth, via from _settled where state = 'failed' and status in (401, 403)"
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
                # The half microsecond keeps the time from being rounded down to the microsecond before.
                yield WallVerdict(url, "confirmed", page.result.error, started=(started + 0.5) / 1e6)
            for target in page.links.anchors.keys() - page.links.nofollow - page.links.unsafe - set(known or ()):
                if _HAS_DROPPED_PARAMETER(target):
                    yield SeedAdded(target, "upgrade", depth=depth + 1, via=url)


def _bracketed(host: str) -> str:
    return f"[{host}]" if ":" in host else host
