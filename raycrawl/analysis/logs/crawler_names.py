"""The naming of each client, which is an address with a user agent, as a crawler, another program or neither."""

from collections.abc import Sequence
from importlib.resources import files
from ipaddress import IPv4Network, IPv6Network, ip_address, ip_network
from typing import NamedTuple, Self

import duckdb
import pyarrow as pa

from raycrawl.analysis.logs.program_kinds import kind_expression, known_robots_pattern
from raycrawl.analysis.logs.reading.access_log import AccessLog
from raycrawl.errors import BadInput
from raycrawl.store.query.views import bare_connection


class CustomNames(NamedTuple):
    """The names that the user gives with `--agent` and `--range`.

    They win over the list of known crawlers. A range wins over a pattern, and otherwise the first that fits wins.
    """

    agents: list[tuple[str, str]]  # Each is a name and a regular expression for user agents.
    ranges: list[tuple[str, IPv4Network | IPv6Network]]

    @classmethod
    def parse(cls, agents: Sequence[str], ranges: Sequence[str]) -> Self:
        custom = cls([split_name("--agent", "REGEX", each) for each in agents], [])
        for _, pattern in custom.agents:
            try:
                with bare_connection() as sql:
                    sql.execute("select regexp_matches('', ?)", [pattern])
            except duckdb.Error as error:
                raise BadInput(
                    f"--agent: {pattern} is not a regular expression ({str(error).splitlines()[0]})"
                ) from None
        for name, listed in (split_name("--range", "CIDR", each) for each in ranges):
            try:
                custom.ranges.extend((name, ip_network(each.strip(), strict=False)) for each in listed.split(","))
            except ValueError as error:
                raise BadInput(f"--range: {error}") from None
        return custom


def split_name(flag: str, kind: str, given: str) -> tuple[str, str]:
    """Split the NAME=VALUE that was given with `flag`. `kind` is what the error message calls the value."""
    name, _, value = given.partition("=")
    if not (name.strip() and value):
        raise BadInput(f"{flag} takes NAME={kind}, not {given[:200]!r}")
    return name.strip(), value


def name_clients(log: AccessLog, custom: CustomNames) -> None:
    """Create the table `_clients`. Its columns `name`, `named_by` and `kind` are null for a client without a name.

    The kind is `crawler` or one of program_kinds.py. A client that the user names is a crawler.
    """
    log.run("set variable _known_robots = ?", known_robots_pattern())
    log.run(f"create macro _kind_of(name, entry) as {kind_expression()}")
    log.define(files(__package__) / "sql/crawler_names.sql")
    # Each update overwrites those before it, so the name that should win is written last.
    for name, pattern in reversed(custom.agents):
        query = (
            "update _clients set name = ?, named_by = 'pattern', kind = 'crawler' where regexp_matches(agent, ?, 'i')"
        )
        log.run(query, name, pattern)
    if custom.ranges:
        addresses = log.counts("select distinct address, null from _clients")
        name_addresses(log, {address: owner for address in addresses if (owner := _by_range(address, custom))}, "range")


def name_addresses(log: AccessLog, by_address: dict[str, str], named_by: str, only: str = "true") -> None:
    """Give these names to the clients at these addresses. `only` is an SQL condition that a client must also meet."""
    columns = [pa.array(list(each), pa.string()) for each in (by_address, by_address.values())]
    log.take("_renamed", pa.table(columns, ["place", "new_name"]))
    query = f"""
        update _clients set name = new_name, named_by = ?, kind = 'crawler' from _renamed
        where place = address and {only}"""
    log.run(query, named_by)
    log.run("drop table _renamed")


def _by_range(address: str, custom: CustomNames) -> str | None:
    try:
        parsed = ip_address(address)
    except ValueError:
        return None
    return next((name for name, network in custom.ranges if parsed in network), None)
