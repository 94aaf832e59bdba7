"""Finding the near-duplicates in a whole crawl. This reads the output, so it also finds copies in different shards.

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

_KEY_PREFIX = "content:"  # The views use a body's digest where it has no key, so a key must not look like a digest.
_BODIES_AT_ONCE = 100
# A host's filler is compared too, so that a page which nearly equals it is known as a soft 404.
_COMPARED = "(from _pages where not needs_rendering union all by name from _filler_rows)"


def record_near_duplicates(run: Run, should_stop: Callable[[], bool]) -> None:
    """Record a `ContentKey` for each body that may have a near-duplicate, and has no key yet."""
    journal, digests = Journal(run.folder), set[str]()
    for _, group in groupby(_sharing_a_title(journal), key=lambda page: page.title):
        if should_stop():
            return
        digests.update(page.digest for page in candidates_among(group) if not page.has_key)
    if not digests:
        return
    journal.take("_candidates", pa.table({"digest": list(digests)}))
    # One copy of each body is enough. It is taken from each run, since a run may have stored no bodies.
    journal.run(f"""
        create table _chosen as select arg_min(fetch_id, fetched_at) as fetch_id, min(fetched_at) as fetched_at
        from {_COMPARED} page semi join _candidates using (digest)
        where page.sketch is not null group by digest, run""")
    # The files have statistics of `fetched_at`, by which DuckDB can pass over row groups without reading their bodies.
    query = """
        select _version(page), coalesce(noise, '{}')
        from (from _fetches semi join _chosen using (fetch_id, fetched_at)) page left join _noise using (host)
        where body is not null"""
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
    """Yield the distinct bodies whose title another body has too, sorted by title."""
    query = f"""
        select digest, title, sketch, content_key is not null as has_key from (
            select digest, coalesce(any_value(title), '') as title, any_value(sketch) as sketch
            from {_COMPARED} page where page.sketch is not null group by digest
        ) left join _content_keys using (digest)
        qualify count(*) over (partition by title) > 1
        order by title, digest"""
    for records in journal.record_batches(query):
        yield from (Sketched(**record) for record in records)
