"""Counting a crawl's URLs by their states, for the audit and the summary. The tallies of partitions add up."""

from collections import Counter
from collections.abc import Iterable, Mapping
from functools import reduce
from typing import ClassVar, NamedTuple

from raycrawl.completeness import LeftOut, explained
from raycrawl.store.checkpoints.manifest import Sources
from raycrawl.store.checkpoints.reader import PartitionReader
from raycrawl.store.checkpoints.steps import Step
from raycrawl.store.files.folder import Folder
from raycrawl.store.query.summary import MAX_PROBLEMS, SummaryReader, Totals


class Tally(NamedTuple):
    """The counts of a crawl's URLs, or of those in some of its partitions."""

    totals: Totals
    new_pages: int  # No run before a given one had stored these pages.
    stranded: int  # These requests of any kind are waiting although their origins were not set aside.
    unreachable: int  # These pages and sitemaps are waiting on origins that were set aside.
    hosts_set_aside: int
    causes: list[str]  # These say for a few origins why they were set aside.

    @property
    def left_out(self) -> list[LeftOut]:
        return explained({**self.totals.left_out, "unreachable": self.unreachable})

    def plus(self, other: "Tally") -> "Tally":
        """Add the tally of other partitions."""
        mine, theirs = self.totals, other.totals
        totals = Totals(
            pages=mine.pages + theirs.pages,
            fetched=mine.fetched + theirs.fetched,
            failed=_added(mine.failed, theirs.failed),
            skipped=_added(mine.skipped, theirs.skipped),
            waiting=mine.waiting + theirs.waiting,
            sitemaps_waiting=mine.sitemaps_waiting + theirs.sitemaps_waiting,
            left_out=_added(mine.left_out, theirs.left_out),
            background_waiting=mine.background_waiting + theirs.background_waiting,
            lacks_seeds=mine.lacks_seeds or theirs.lacks_seeds,
        )
        return Tally(
            totals,
            self.new_pages + other.new_pages,
            self.stranded + other.stranded,
            self.unreachable + other.unreachable,
            self.hosts_set_aside + other.hosts_set_aside,
            sorted(self.causes + other.causes)[:MAX_PROBLEMS],
        )


def tally_of_journal(folder: Folder, since_run: int) -> Tally:
    """Read the whole journal at once. Pages are new if they were first stored by the run `since_run` or a later one."""
    return _tally(SummaryReader(folder, is_fixed=True), since_run)


def tally_of_partitions(folder: Folder, sources: Sources, partitions: range, since_run: int) -> Tally:
    reader = _StepReader(folder, sources)

    def of_step(step: Step) -> Tally:
        reader.select(step)
        return _tally(reader, since_run)

    return total(map(of_step, reader.steps(partitions)))


def total(tallies: Iterable[Tally]) -> Tally:
    return reduce(Tally.plus, tallies)


class _StepReader(PartitionReader, SummaryReader):
    """Runs the summary's queries on one step of a checkpoint, and reads only the columns that they need."""

    _WANTED_COLUMNS: ClassVar = {
        "votes": ["partition"],
        "fetches": (
            *("partition", "fetch_id", "run", "url", "kind", "method", "depth", "via", "hops", "final", "concluded"),
            *("fetched_at", "outcome", "error", "status", "is_error", "overrules", "left_out_as", "links", "entries"),
        ),
    }

    def select(self, step: Step) -> None:
        """The waiting URLs are only counted. So their texts are not read, unless some origin was set aside."""
        super().select(step)
        has_urls = bool(self.set_aside())
        self.read_sightings(columns=["partition", "target", "url"] if has_urls else ["partition", "target"])
        self.run(f"""
            create or replace table _waiting as
            select {"any_value(url)" if has_urls else "''"} as url from _unsummed
            where target not in (select _fingerprint(url) from _settled) group by target""")
        self.run(
            "create or replace view frontier as select url, null::int as depth, null::varchar as via from _waiting"
        )


def _tally(reader: SummaryReader, since_run: int) -> Tally:
    totals, set_aside = reader.totals(), reader.set_aside()
    return Tally(
        totals,
        new_pages=reader.pages_since(since_run) if since_run > 1 else totals.pages,
        stranded=reader.stranded() if set_aside else totals.all_waiting,
        unreachable=reader.unreachable(totals),
        hosts_set_aside=len({host for _, host, _ in set_aside}),
        causes=sorted(f"{url}: {cause}" for url, _, cause in set_aside)[:MAX_PROBLEMS],
    )


def _added(first: Mapping[str, int], second: Mapping[str, int]) -> dict[str, int]:
    """Add up two sets of counts. The commonest comes first, and equals are in the order of their names."""
    counts = Counter(first) + Counter(second)
    return {name: counts[name] for name in sorted(counts, key=lambda name: (-counts[name], name))}
