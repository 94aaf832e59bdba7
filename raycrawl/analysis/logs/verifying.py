"""Checking a crawler's claim by the reverse DNS name of its address."""

from collections.abc import Sequence

from raycrawl.analysis.logs.naming import named, rename
from raycrawl.analysis.logs.reading import Log
from raycrawl.net.reverse_dns import confirmed_names
from raycrawl.store.query.reader import Record

MOST_ADDRESSES = 5000

# As their operators publish them. A name covers those that begin with it, and only its first domain is its alone.
_DOMAINS = {
    "Googlebot": ("googlebot.com", "google.com"),
    "bingbot": ("search.msn.com",),
    "msnbot": ("search.msn.com",),
    "Yandex": ("spider.yandex.com", "yandex.ru", "yandex.net", "yandex.com"),
    "Baiduspider": ("crawl.baidu.com", "baidu.com", "baidu.jp"),
    "Applebot": ("applebot.apple.com",),
    "Amazonbot": ("crawl.amazonbot.amazon",),
    "Slurp": ("crawl.yahoo.net",),
}
_ADDRESSES = f"""
    select address, name, sum(requests)::bigint as requests
    from _clients join (select client, count(*) as requests from _requests group by client) using (client)
    where named_by is distinct from 'range' group by address, name
    order by name is null, sum(requests) desc, address limit {MOST_ADDRESSES}"""

Domains = dict[str, tuple[str, ...]]


def domains_with(own: Sequence[str]) -> Domains:
    domains: Domains = {}
    for name, listed in (named("--domain", "DOMAIN", each) for each in own):
        domains[name] = (*domains.get(name, ()), *(each.strip(" .*").lower() for each in listed.split(",")))
    return domains | {name: known for name, known in _DOMAINS.items() if name.lower() not in map(str.lower, domains)}


def verify(log: Log, domains: Domains, nameservers: list[str]) -> dict[str, Record]:
    """Sets impostors apart, and names the unnamed. Returns what was found of each crawler's addresses."""
    claims = log.records(_ADDRESSES)
    hosts = confirmed_names({claim["address"] for claim in claims}, nameservers)
    found: dict[str, Record] = {}
    unmasked: dict[str, str] = {}
    spellings = {claim["name"].lower(): claim["name"] for claim in claims if claim["name"]}
    for claim in claims:
        address, name = claim["address"], claim["name"]
        names = hosts[address]
        if name is None:
            name = next((each for each, known in domains.items() if _is_under(names or [], known[:1])), None)
            if name is None:
                continue
            name = unmasked[address] = spellings.get(name.lower(), name)
        known = next((known for each, known in domains.items() if name.lower().startswith(each.lower())), None)
        verdict = "unchecked" if names is None or known is None else "verified" if _is_under(names, known) else "false"
        if verdict == "false":
            query = "update _clients set name = name || ' (impostor)' where address = ? and name = ?"
            log.run(query, address, name)
            name += " (impostor)"
        record = found.setdefault(name, {"verified": 0, "false": 0, "unchecked": 0, "hosts": []})
        record[verdict] += 1
        record["hosts"] = (record["hosts"] + (names or []))[:5]
    rename(log, unmasked, "dns", only="name is null")
    return found


def _is_under(names: list[str], domains: Sequence[str]) -> bool:
    return any(f".{name}".endswith(f".{domain}") for name in names for domain in domains)
