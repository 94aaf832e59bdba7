"""A crawl's TLDs beside those of a base set, and what the two have in common."""

from pathlib import Path

from raycrawl.analysis.report.tld_counts import read_tld_counts
from raycrawl.errors import BadInput
from raycrawl.store.files.folder import Folder
from raycrawl.store.query.reader import Record
from raycrawl.store.query.snapshot import Snapshot

_LEVELS = {"pages": "_fingerprint(url)", "hosts": "_fingerprint(host)", "domains": "_fingerprint(domain)"}
_BY_TLD = "select tld, count(*) from {} where tld is not null group by tld"


class BaseSet:
    """Another crawl, or a CSV of counts by TLD. A mistake in it shows before any long work."""

    def __init__(self, name: str, memory: int) -> None:
        self.name = name
        self._crawl = None
        if "://" in name or Path(name).expanduser().is_dir():
            self._crawl = Snapshot(Folder(name), memory)
            self.counts: dict[str, float] = dict(self._crawl.counts(_BY_TLD.format("_pages")))
            if not self._crawl.value("select count(*) from _pages"):
                raise BadInput(f"the base crawl in {name} holds no page")
        else:
            self.counts = read_tld_counts(name)

    def overlap(self, snapshot: Snapshot) -> dict[str, Record]:
        """For each level, how many the crawl has, the base has, and both have."""
        if self._crawl is None:
            return {}
        marks = ", ".join(f"{mark} as {level}" for level, mark in _LEVELS.items())
        snapshot.take("_base", self._crawl.stream(f"select {marks} from _pages"))
        query = """
            select count(a) as crawl, count(b) as base, count(a = b or null) as shared
            from (select distinct {mark} as a from pages)
            full join (select distinct {level} as b from _base) on a = b"""
        return {level: snapshot.record(query.format(level=level, mark=mark)) for level, mark in _LEVELS.items()}


def compare(snapshot: Snapshot, base: BaseSet | None) -> Record:
    """The TLDs are in the base set's descending order, and then in the crawl's."""
    ours, theirs = snapshot.counts(_BY_TLD.format("pages")), base.counts if base else {}
    our_sum, their_sum = sum(ours.values()) or 1, sum(theirs.values()) or 1
    names = sorted(ours | theirs, key=lambda tld: (-theirs.get(tld, 0), -ours.get(tld, 0), tld))
    tlds: list[Record] = [
        {
            "tld": tld,
            "pages": ours.get(tld, 0),
            "share": ours.get(tld, 0) / our_sum,
            "base_share": theirs.get(tld, 0) / their_sum if base else None,
        }
        for tld in names
    ]
    if base is None:
        return {"tlds": tlds, "base": None}
    held = {tld for tld, count in theirs.items() if count}
    return {
        "tlds": tlds,
        "base": {
            "name": base.name,
            "overlap": base.overlap(snapshot)
            | {"tlds": {"crawl": len(ours), "base": len(held), "shared": len(held.intersection(ours))}},
            "share_reached": sum(row["base_share"] for row in tlds if row["pages"]),
            "likeness": sum(min(row["share"], row["base_share"]) for row in tlds),
        },
    }
