"""Which column of the `decisions` table holds each field of each kind of decision."""

from collections.abc import Mapping
from typing import NamedTuple

from raycrawl.records import decisions
from raycrawl.records.decisions import Decision


class DecisionColumns(NamedTuple):
    """A decision as it is stored. What a column means depends on the kind."""

    kind: str
    url: str | None = None
    reason: str | None = None
    detail: str | None = None
    depth: int | None = None
    via: str | None = None
    seconds: float | None = None


class Layout(NamedTuple):
    """A field that `columns` does not name is stored in the column of its own name."""

    constants: Mapping[str, object]
    columns: Mapping[str, str] = {}


LAYOUTS: dict[type, Layout] = {
    decisions.SeedAdded: Layout({"kind": "seed"}),
    decisions.Skipped: Layout({"kind": "skip"}),
    decisions.Requeued: Layout({"kind": "queue"}),
    decisions.RequestQueued: Layout({}),
    decisions.RequestRefused: Layout({}),
    decisions.SitemapNamed: Layout({"kind": "sitemap", "reason": "named", "depth": 1}, {"origin": "via"}),
    decisions.RobotsRead: Layout({"kind": "robots"}, {"state": "reason", "error": "detail", "delay": "seconds"}),
    decisions.SetAside: Layout({"kind": "set_aside"}),
    decisions.ScopeExtended: Layout({"kind": "scope"}, {"extent": "reason", "covers": "detail", "seed": "via"}),
    decisions.FrontPageProbed: Layout({"kind": "scope", "reason": "front_page"}, {"redirects": "detail"}),
    decisions.ParameterRule: Layout({"kind": "parameter"}, {"name": "reason", "path": "detail", "state": "via"}),
    decisions.NoiseMeasured: Layout({"kind": "noise"}, {"pattern": "reason", "rules": "detail"}),
    decisions.WallVerdict: Layout({"kind": "wall"}, {"verdict": "reason", "cause": "detail", "started": "seconds"}),
    decisions.ContentKey: Layout({"kind": "duplicate"}, {"digest": "detail", "key": "reason"}),
    decisions.EditJudged: Layout({"kind": "edit"}, {"size": "reason", "fetch_id": "detail"}),
    decisions.RoundBegan: Layout({"kind": "round"}, {"mode": "reason", "number": "detail", "budget": "seconds"}),
    decisions.RunEnded: Layout({"kind": "run"}, {"ending": "reason", "most_nodes": "detail"}),
    decisions.Command: Layout(
        {"kind": "order"}, {"verb": "reason", "key": "detail", "domain": "via", "value": "seconds"}
    ),
}


def columns_of(decision: Decision) -> DecisionColumns:
    layout = LAYOUTS[type(decision)]
    values = {layout.columns.get(field, field): value for field, value in decision._asdict().items()}
    if isinstance(values.get("detail"), int):
        values["detail"] = str(values["detail"])
    return DecisionColumns(**layout.constants, **values)  # type: ignore[arg-type]
