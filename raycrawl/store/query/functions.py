"""The Python functions that the SQL views call, so that a rule is never written a second time in SQL.

These rules depend on the whole crawl, or on the Public Suffix List, so their results cannot be stored with a row.
Each function imports what it needs when it is first called, because most queries call none of them.
None is a closure: DuckDB lets go of a function with its first connection, while cursors may still call it.
"""

import json
from functools import cache
from typing import TYPE_CHECKING, Any

import duckdb

if TYPE_CHECKING:
    from raycrawl.schedule.admission.scope import Scope

_VERSION = """struct("at" double, digest varchar, size bigint, title varchar, text varchar, targets varchar[],
    url varchar, body blob, content_type varchar, canonical varchar)"""


def define_functions(connection: duckdb.DuckDBPyConnection, job: dict[str, Any]) -> None:
    """`job` holds the settings of the crawl's latest run."""
    define = connection.create_function
    define("_domain_of", _domain_of, ["varchar"], "varchar")
    define("_site_of", _site_of, ["varchar"], "varchar")
    define("_size_of_edit", _size_of_edit, [_VERSION, _VERSION, "varchar"], "varchar")
    define("_domain_budgets", _domain_budgets, ["map(bigint, ubigint)"], "struct(reputation bigint, budget bigint)[]")
    define("_origins_in_scope", _origins_in_scope, ["varchar", "varchar[]", "varchar[]"], "varchar[]")
    scope = job.get("scope", {})
    settings = json.dumps({"mode": scope.get("mode", "host"), "suffixes": scope.get("suffixes", [])})
    # This is a macro, because a cursor does not see the variables of its connection.
    connection.execute(f"create macro _scope_settings() as {duckdb.ConstantExpression(settings)}")


def judges_links(job: dict[str, Any]) -> bool:
    """This is `Job.judges_links` for stored settings. A query would take much longer to start if it made a `Job`."""
    return bool(job.get("scope", {}).get("mode") != "list" or job.get("check_links"))


def _domain_of(host: str) -> str:
    from raycrawl.web.urls import domain_of

    return domain_of(host)


def _site_of(host: str) -> str:
    if not host.startswith("www."):  # This spares most small crawls the loading of the Public Suffix List.
        return host
    from raycrawl.web.urls import site_of

    return site_of(host)


def _size_of_edit(old: dict[str, Any], new: dict[str, Any], noise: str) -> str:
    from raycrawl.web.similarity.edits import Version, size_of_edit
    from raycrawl.web.similarity.noise import stored_rules

    return size_of_edit(Version(**old), Version(**new), stored_rules(new["url"], noise))


def _domain_budgets(domains_by_reputation: dict[int, int]) -> list[dict[str, int]]:
    """Return the domain budget that goes with each reputation, for a domain that no seed names."""
    from raycrawl.schedule.priority.domain_budgets import Domain, Ranking

    ranking = Ranking(domains_by_reputation)
    return [
        {"reputation": reputation, "budget": round(ranking.budget(Domain("", reputation)))}
        for reputation in domains_by_reputation
    ]


def _origins_in_scope(settings: str, origins: list[str], seed_origins: list[str]) -> list[str]:
    """Return those origins of one domain that have a part in scope. All that a seed brings in is on its own domain."""
    from raycrawl.records.requests import Request
    from raycrawl.schedule.admission.seed_scope import SeedScope

    mode = json.loads(settings)["mode"]
    if mode in ("any", "list"):
        return [origin for origin in origins if _seedless_scope(settings).refusal(Request(f"{origin}/")) is None]
    scope = SeedScope(mode, tries=1)
    for origin in seed_origins:
        scope.add_seed(f"{origin}/")
    return [origin for origin in origins if scope.holds(f"{origin}/")]


@cache
def _seedless_scope(settings: str) -> "Scope":
    from raycrawl.config.job import Job
    from raycrawl.schedule.admission.scope import Scope

    return Scope(Job.model_validate({"scope": json.loads(settings)}))
