"""Which column of the `decisions` table holds each field of each kind of decision.

All kinds share a few columns, so what a column means depends on the kind. Only this module knows how. It turns a
decision into columns and back, and it defines an SQL view for each kind, with the field names of records/decisions.py.
"""

from collections.abc import Callable, Iterator, Mapping
from functools import cache
from operator import itemgetter
from typing import Any, NamedTuple, get_type_hints

from raycrawl.records import decisions
from raycrawl.records.decisions import Decision
from raycrawl.records.kinds import KINDS, Kind, ScopeRule


class DecisionColumns(NamedTuple):
    """A decision as it is stored."""

    kind: str
    url: str | None = None
    reason: str | None = None
    detail: str | None = None
    depth: int | None = None
    via: str | None = None
    seconds: float | None = None
    request_kind: str | None = None


class Layout(NamedTuple):
    """How one kind of decision is stored. The columns `kind` and `reason` together tell the kinds apart."""

    view: str  # This SQL view has the decisions of the kind.
    constants: Mapping[str, Any]  # These columns have the same value in every row of the kind.
    columns: Mapping[str, str] = {}  # This is the column of each field that is not stored under its own name.

    def column_of(self, field: str) -> str:
        return self.columns.get(field, field)

    @property
    def stored_kinds(self) -> list[str]:
        """The values that the `kind` column can have. If it is no constant, it holds the kind of a request."""
        if "kind" in self.constants:
            return [self.constants["kind"]]
        return [kind for kind, rules in KINDS.items() if rules.scope is not ScopeRule.NONE and not rules.is_page]


LAYOUTS: dict[Any, Layout] = {
    decisions.SeedAdded: Layout("_seed_added", {"kind": "seed"}),
    decisions.Skipped: Layout("_skipped", {"kind": "skip"}),
    decisions.Requeued: Layout("_requeued", {"kind": "queue"}),
    decisions.RequestQueued: Layout("_request_queued", {"reason": None}),
    decisions.RequestRefused: Layout("_request_refused", {}),
    decisions.RequestFailed: Layout(
        "_request_failed", {"kind": "request_failed"}, {"kind": "request_kind", "outcome": "reason", "error": "detail"}
    ),
    decisions.SitemapNamed: Layout(
        "_sitemap_named", {"kind": "sitemap", "reason": "named", "depth": 1}, {"origin": "via"}
    ),
    decisions.RobotsRead: Layout(
        "_robots_read", {"kind": "robots"}, {"state": "reason", "error": "detail", "delay": "seconds"}
    ),
    decisions.SetAside: Layout("_origin_set_aside", {"kind": "set_aside"}),
    decisions.ScopeExtended: Layout(
        "_scope_extended", {"kind": "scope"}, {"extent": "reason", "covers": "detail", "seed": "via"}
    ),
    decisions.FrontPageProbed: Layout(
        "_front_page_probed", {"kind": "scope", "reason": "front_page"}, {"redirects": "detail"}
    ),
    decisions.ParameterRule: Layout(
        "_parameter_rule", {"kind": "parameter"}, {"name": "reason", "path": "detail", "state": "via"}
    ),
    decisions.NoiseMeasured: Layout("_noise_measured", {"kind": "noise"}, {"pattern": "reason", "rules": "detail"}),
    decisions.WallVerdict: Layout(
        "_wall_verdict", {"kind": "wall"}, {"verdict": "reason", "cause": "detail", "started": "seconds"}
    ),
    decisions.FormSubmitted: Layout("_form_submitted", {"kind": "submission"}, {"submission": "detail"}),
    decisions.FormVerdict: Layout("_form_verdict", {"kind": "form"}, {"form_id": "detail"}),
    decisions.ContentKey: Layout("_content_key", {"kind": "duplicate"}, {"digest": "detail", "key": "reason"}),
    decisions.EditJudged: Layout("_edit_judged", {"kind": "edit"}, {"size": "reason", "fetch_id": "detail"}),
    decisions.RoundBegan: Layout(
        "_round_began", {"kind": "round"}, {"mode": "reason", "number": "detail", "budget": "seconds"}
    ),
    decisions.RunEnded: Layout("_run_ended", {"kind": "run"}, {"ending": "reason", "most_nodes": "detail"}),
    decisions.Command: Layout(
        "_command", {"kind": "order"}, {"verb": "reason", "key": "detail", "domain": "via", "value": "seconds"}
    ),
}

# A whole number that is stored in one of these columns is cast back to this SQL type.
_INTEGER_CASTS = {"detail": "int", "seconds": "bigint"}


def columns_of(decision: Decision) -> DecisionColumns:
    type_: type = type(decision)
    pick, padding = _encoding(type_)
    columns = DecisionColumns._make(pick(decision + padding))
    return columns._replace(detail=str(columns.detail)) if isinstance(columns.detail, int) else columns


@cache
def _encoding(type_: Any) -> tuple[Callable[[tuple[Any, ...]], Any], tuple[Any, ...]]:
    """Return a function that picks the columns out of a decision's fields and a padding, and that padding.

    A shard stores a decision for each URL that it refuses. So names are matched here, once for each kind.
    """
    layout = LAYOUTS[type_]
    others = dict.fromkeys(DecisionColumns._fields) | dict(layout.constants)
    names = [*map(layout.column_of, type_._fields), *others]
    return itemgetter(*map(names.index, DecisionColumns._fields)), tuple(others.values())


def decision_of(row: Mapping[str, Any]) -> Decision:
    """Read a decision back from its row of the table."""
    candidates = [type_ for type_, layout in LAYOUTS.items() if row["kind"] in layout.stored_kinds]
    by_reason = {LAYOUTS[type_].constants.get("reason", ...): type_ for type_ in candidates}
    type_ = by_reason.get(row["reason"]) or by_reason[...]
    fields = {}
    for field, hint in _hints(type_).items():
        value = row[LAYOUTS[type_].column_of(field)]
        if value is not None and _is_integer(hint):
            value = int(value)
        fields[field] = Kind(value) if hint is Kind else value
    decision: Decision = type_(**fields)
    return decision


def view_definitions() -> Iterator[str]:
    """Yield the SQL that defines the view of each kind. Each also has `run`, `decided_at`, `host` and `left_out_as`."""
    for type_, layout in LAYOUTS.items():
        fields = []
        for field, hint in _hints(type_).items():
            column = layout.column_of(field)
            cast = _INTEGER_CASTS.get(column) if _is_integer(hint) else None
            fields.append(f'try_cast({column} as {cast}) as "{field}"' if cast else f'{column} as "{field}"')
        yield f"""
            create view {layout.view} with (defer_binding) as
            select {", ".join(fields)}, run, decided_at, host, left_out_as
            from (from _decisions where {_condition(layout)})"""


def _condition(layout: Layout) -> str:
    """A layout with no constant reason has the rows whose reason no other layout of the same kind claims."""
    is_kind = f"kind in ({', '.join(map(_literal, layout.stored_kinds))})"
    if "reason" in layout.constants:
        return f"{is_kind} and reason is not distinct from {_literal(layout.constants['reason'])}"
    claimed = [
        other.constants["reason"]
        for other in LAYOUTS.values()
        if "reason" in other.constants and set(other.stored_kinds) & set(layout.stored_kinds)
    ]
    return " and ".join([is_kind, *(f"reason is distinct from {_literal(reason)}" for reason in claimed)])


def _literal(text: str | None) -> str:
    return "null" if text is None else f"'{text}'"


@cache
def _hints(type_: Any) -> dict[str, Any]:
    return get_type_hints(type_)


def _is_integer(hint: Any) -> bool:
    return hint in (int, int | None)
