"""Which crawler each client is. A client is an address with a user agent."""

import re
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from ipaddress import IPv4Network, IPv6Network, ip_address, ip_network
from typing import NamedTuple, Self

import crawleruseragents
import duckdb
import pyarrow as pa

from raycrawl.analysis.logs.reading import Log
from raycrawl.errors import BadInput
from raycrawl.store.query.views import bare_connection
from raycrawl.web.robots import TOKEN


class OwnNames(NamedTuple):
    """The user's own crawlers. They win over the list, and the first that fits wins."""

    agents: list[tuple[str, str]]
    ranges: list[tuple[str, IPv4Network | IPv6Network]]

    @classmethod
    def parse(cls, agents: Sequence[str], ranges: Sequence[str]) -> Self:
        own = cls([named("--agent", "REGEX", each) for each in agents], [])
        for _, pattern in own.agents:
            try:
                with bare_connection() as sql:
                    sql.execute("select regexp_matches('', ?)", [pattern])
            except duckdb.Error as error:
                raise BadInput(
                    f"--agent: {pattern} is not a regular expression ({str(error).splitlines()[0]})"
                ) from None
        for name, listed in (named("--range", "CIDR", each) for each in ranges):
            try:
                own.ranges.extend((name, ip_network(each.strip(), strict=False)) for each in listed.split(","))
            except ValueError as error:
                raise BadInput(f"--range: {error}") from None
        return own


def named(flag: str, kind: str, given: str) -> tuple[str, str]:
    name, _, value = given.partition("=")
    if not (name.strip() and value):
        raise BadInput(f"{flag} takes NAME={kind}, not {given[:200]!r}")
    return name.strip(), value


def name_clients(log: Log, own: OwnNames) -> None:
    """Makes `_clients`, with `name` and `named_by` null for those that are no known crawler."""
    log.run("set variable _listed = ?", _listed())
    log.define(files(__package__) / "sql/naming.sql")
    for name, pattern in reversed(own.agents):
        log.run("update _clients set name = ?, named_by = 'pattern' where regexp_matches(agent, ?, 'i')", name, pattern)
    if own.ranges:
        addresses = log.counts("select distinct address, null from _clients")
        rename(log, {address: owner for address in addresses if (owner := _by_range(address, own))}, "range")


def rename(log: Log, by_address: dict[str, str], named_by: str, only: str = "true") -> None:
    columns = [pa.array(list(each), pa.string()) for each in (by_address, by_address.values())]
    log.take("_renamed", pa.table(columns, ["place", "new_name"]))
    query = f"update _clients set name = new_name, named_by = ? from _renamed where place = address and {only}"
    log.run(query, named_by)
    log.run("drop table _renamed")


def _by_range(address: str, own: OwnNames) -> str | None:
    try:
        parsed = ip_address(address)
    except ValueError:
        return None
    return next((name for name, network in own.ranges if parsed in network), None)


@cache
def _listed() -> str:
    """One expression, which goes on to the end of a word. Of two that match it takes the first, so the longer lead."""
    patterns = [TOKEN, *(entry["pattern"] for entry in crawleruseragents.CRAWLER_USER_AGENTS_DATA)]
    plain = (pattern for pattern in patterns if not re.search(r"\(\?<?[=!]", pattern))  # DuckDB has no lookaround
    return f"(?:{'|'.join(sorted(plain, key=len, reverse=True))})[a-zA-Z]*"
