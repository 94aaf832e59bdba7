"""Finding the near-duplicates in a whole crawl. It reads the output, so shards make no difference.

Sketches pick out the bodies that may have a twin. Each of those is read once, and the hash of its content is recorded.
The views take the bodies with the same hash for duplicates.
"""

from collections.abc import Callable, Iterator
from itertools import groupby

import pyarrow as pa

from raycrawl.records.content import Sketched
from raycrawl.records.decisions import ContentKey
from raycrawl.store.files.folder import Run
from raycrawl.store.query.journal import Journal
from raycrawl.store.tables.writer import DecisionWriter
from raycrawl.web.similarity.edits import Version, content_key
from raycrawl.web.similarity.near_duplicates import candidates_among
from raycrawl.web.similarity.noise import stored_rules

_KEY_PREFIX = "content:"  # it tells a hash of content from a mark that was made before format 5
_BODIES_AT_ONCE = 100
_COMPARED = "(from _pages union all by name from _filler_rows)"


def record_near_duplicates(run: Run, should_stop: Callable[[], bool]) -> None:
    journal, digests = Journal(run.folder), set[str]()
    for _, group in groupby(_sharing_a_title(journal), key=lambda page: page.title):
        if should_stop():
            return
        digests.update(page.digest for page in candidates_among(group) if not page.has_key)
    if not digests:
        return
    journal.take("_candidates", pa.table({"digest": list(digests)}))
    query = f"""
        select _version(page), coalesce(noise, '{{}}') from {_COMPARED} page left join _noise using (host)
        where body is not null and digest in (from _candidates)"""
    decisions = DecisionWriter(run.folder, run.number, "duplicates")
    for rows in journal.batches(query, batch=_BODIES_AT_ONCE):
        if should_stop():
            break
        for fields, noise in rows:
            page = Version(**fields)
            if page.digest in digests and (key := content_key(page, stored_rules(page.url, noise))):
                digests.remove(page.digest)
                decisions.record([ContentKey(page.digest, _KEY_PREFIX + key)])
    decisions.flush()


def _sharing_a_title(journal: Journal) -> Iterator[Sketched]:
    """The distinct bodies whose title another has too, title by title."""
    query = f"""
        select digest, name, sketch, coalesce(starts_with(content_key, '{_KEY_PREFIX}'), false) from (
            select digest, coalesce(any_value(title), '') as name, any_value(sketch) as sketch
            from {_COMPARED} page where page.sketch is not null group by digest
        ) left join _content_keys using (digest)
        qualify count(*) over (partition by name) > 1
        order by name, digest"""
    for rows in journal.batches(query):
        yield from (Sketched(*row) for row in rows)
