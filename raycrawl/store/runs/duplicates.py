"""Finding the near-duplicates in a whole crawl. This reads the output, so it also finds copies in different shards.

Sketches pick out the bodies that may have a twin. Each of those is read once, and the hash of its content is recorded.
The views take the bodies with the same hash for duplicates. Twins have the same title, so the work is divided by title.
"""

import os
import secrets
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pyarrow as pa

from raycrawl.records.decisions import ContentKey
from raycrawl.store.files.folder import Run
from raycrawl.store.query.pieces import WHOLE, Piece, narrow
from raycrawl.store.query.reader import BoundedReader, Reader
from raycrawl.store.tables.writer import DecisionWriter
from raycrawl.web.similarity.edits import Version, content_key
from raycrawl.web.similarity.near_duplicates import SKETCH, have_near_twins
from raycrawl.web.similarity.noise import stored_rules

_KEY_PREFIX = "content:"  # The views use a body's digest where it has no key, so a key must not look like a digest.
_BODIES_AT_ONCE = 100
_SKETCHES_AT_ONCE = 50_000
_MOST_THREADS = 4  # Each thread that searches the sketches has arrays of its own.
_TITLE = "coalesce(title, '')"


def record_near_duplicates(run: Run, should_stop: Callable[[], bool], piece: Piece = WHOLE) -> None:
    """Record a `ContentKey` for each body that may have a near-duplicate, and has no key yet."""
    reader = BoundedReader(run.folder, is_fixed=True)
    candidates = []
    _define_compared(reader, piece)
    for bodies in _bodies_by_title(reader):
        if should_stop():
            return
        candidates.append(_candidates_among(bodies))
    if any(map(len, candidates)):
        reader.take("_candidates", pa.concat_tables(candidates))
        _record_keys(reader, run, should_stop)


def _define_compared(reader: Reader, piece: Piece) -> None:
    if piece != WHOLE:
        # Only all the rows of a URL can show which of them is current, and their titles may differ.
        reader.run(f"create table _own_urls as select _fingerprint(url) from _fetches where {piece.holds(_TITLE)}")
        narrow(reader, "_fetches", "_fingerprint(url) in (from _own_urls)")
    # A host's filler is compared too, so that a page which nearly equals it is known as a soft 404.
    reader.run(f"""
        create view _compared with (defer_binding) as
        from (from _pages where not needs_rendering union all by name from _filler_rows)
        where sketch is not null and {piece.holds(_TITLE)}""")


def _bodies_by_title(reader: Reader) -> Iterator[Any]:
    """Yield Arrow tables of the distinct bodies, sorted by title. All the bodies with one title are in one table."""
    query = f"select distinct _fingerprint({_TITLE}) as title, digest, sketch from _compared order by all"
    held: list[Any] = []
    for batch in reader.arrow_batches(query, _SKETCHES_AT_ONCE):
        titles = batch["title"].to_numpy()
        if last_title_starts := int(np.searchsorted(titles, titles[-1])):
            yield pa.Table.from_batches([*held, batch[:last_title_starts]])
            held = []
        held.append(batch[last_title_starts:])
    if held:
        yield pa.Table.from_batches(held)


def _candidates_among(bodies: Any) -> Any:
    """Return a table of the digests of the bodies that may have a twin."""
    _, groups = np.unique(bodies["title"].to_numpy(), return_inverse=True)
    column = bodies["sketch"].cast(pa.binary(SKETCH.itemsize)).combine_chunks()
    sketches = np.frombuffer(column.buffers()[1], SKETCH, len(column), column.offset * SKETCH.itemsize)
    with ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS)) as threads:
        return bodies.select(["digest"]).filter(have_near_twins(groups.astype(np.uint64), sketches, threads.map))


def _record_keys(reader: Reader, run: Run, should_stop: Callable[[], bool]) -> None:
    # One copy of each body is enough. It is taken from each run, since a run may have stored no bodies.
    reader.run("""
        create table _chosen as
        select arg_min(fetch_id, fetched_at) as fetch_id, min(fetched_at) as fetched_at
        from _compared semi join _candidates using (digest) anti join _content_keys using (digest)
        group by digest, run""")
    # The files have statistics of `fetched_at`, by which DuckDB can pass over row groups without reading their bodies.
    query = """
        select _version(page), coalesce(noise, '{}')
        from (from _fetches semi join _chosen using (fetch_id, fetched_at)) page left join _noise using (host)
        where body is not null"""
    decisions = DecisionWriter(run.folder, run.number, f"duplicates-{secrets.token_hex(8)}")
    done = set[str]()
    for rows in reader.batches(query, batch=_BODIES_AT_ONCE):
        if should_stop():
            break
        for fields, noise in rows:
            page, digest = Version(**fields), fields["digest"]
            if digest not in done and (key := content_key(page, stored_rules(page.url, noise))):
                done.add(digest)
                decisions.record([ContentKey(digest, _KEY_PREFIX + key)])
    decisions.flush()
