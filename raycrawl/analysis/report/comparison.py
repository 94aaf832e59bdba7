"""The comparison of a crawl with a base set: the share of each TLD in both, and what the two have in common."""

from pathlib import Path

from raycrawl.analysis.report.tld_counts import read_tld_counts
from raycrawl.errors import BadInput
from raycrawl.store.files.folder import Folder
from raycrawl.store.query.reader import Record
from raycrawl.store.query.snapshot import Snapshot

_LEVELS = {"pages": "_fingerprint(url)", "hosts": "_fingerprint(host)", "domains": "_fingerprint(domain)"}
_BY_TLD = "select tld, count(*) from {} where tld is not null group by tld"


class BaseSet:
    """What `--base` names: another crawl, or a CSV file of counts by TLD. `counts` has its pages for each TLD.

    It is read when it is made, so that a mistake in it shows before any long work.
    """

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
        """Count the pages, hosts and domains of the crawl, of the base, and of both. A CSV file has none."""
        if self._crawl is None:
            return {}
        columns = ", ".join(f"{fingerprint} as {level}" for level, fingerprint in _LEVELS.items())
        snapshot.take("_base", self._crawl.stream(f"select {columns} from _pages"))
        query = """
            select count(a) as crawl, count(b) as base, count(a = b or null) as shared
            from (select distinct {fingerprint} as a from pages)
            full join (select distinct {level} as b from _base) on a = b"""
        return {
            level: snapshot.record(query.format(level=level, fingerprint=fingerprint))
            for level, fingerprint in _LEVELS.items()
        }


def compare(snapshot: Snapshot, base: BaseSet | None) -> Record:
    """Return the report's keys `tlds` and `base`. TLDs are sorted by their pages in the base, and then in the crawl."""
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
