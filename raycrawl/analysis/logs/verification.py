"""The check of a client's claim to be a crawler, by the reverse DNS name of its address."""

from collections.abc import Sequence

from raycrawl.analysis.logs.crawler_names import name_addresses, split_name
from raycrawl.analysis.logs.reading.access_log import AccessLog
from raycrawl.net.reverse_dns import confirmed_names
from raycrawl.store.query.reader import Record

MOST_ADDRESSES = 5000

# These are the domains of each crawler's hosts, as its operator publishes them. An entry also covers the crawlers whose
# names begin with its name. Only the first domain is used by that crawler alone, so only it can name an unnamed client.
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


def crawler_domains(given: Sequence[str]) -> Domains:
    """Return the built-in domains of each crawler, with those that `--domain` gives in their place or beside them."""
    domains: Domains = {}
    for name, listed in (split_name("--domain", "DOMAIN", each) for each in given):
        domains[name] = (*domains.get(name, ()), *(each.strip(" .*").lower() for each in listed.split(",")))
    return domains | {name: known for name, known in _DOMAINS.items() if name.lower() not in map(str.lower, domains)}


def verify_crawlers(log: AccessLog, domains: Domains, nameservers: list[str]) -> dict[str, Record]:
    """Check the busiest addresses, and return for each crawler how many were verified, false and unchecked.

    This also changes `_clients`. A client whose claim is false is renamed to `NAME (impostor)`, and an unnamed client
    in a crawler's domain gets that crawler's name.
    """
    claims = log.records(_ADDRESSES)
    hosts = confirmed_names({claim["address"] for claim in claims}, nameservers)
    found: dict[str, Record] = {}
    newly_named: dict[str, str] = {}
    spellings = {claim["name"].lower(): claim["name"] for claim in claims if claim["name"]}
    for claim in claims:
        address, name = claim["address"], claim["name"]
        names = hosts[address]
        if name is None:
            name = next((each for each, known in domains.items() if _is_under(names or [], known[:1])), None)
            if name is None:
                continue
            name = newly_named[address] = spellings.get(name.lower(), name)
        known = next((known for each, known in domains.items() if name.lower().startswith(each.lower())), None)
        verdict = _verdict(names, known)
        if verdict == "false":
            query = "update _clients set name = name || ' (impostor)' where address = ? and name = ?"
            log.run(query, address, name)
            name += " (impostor)"
        record = found.setdefault(name, {"verified": 0, "false": 0, "unchecked": 0, "hosts": []})
        record[verdict] += 1
        record["hosts"] = (record["hosts"] + (names or []))[:5]
    name_addresses(log, newly_named, "dns", only="name is null")
    return found


def _verdict(names: list[str] | None, known: Sequence[str] | None) -> str:
    """`names` is None if DNS failed, and `known` is None if no domain is known for the crawler."""
    if names is None or known is None:
        return "unchecked"
    return "verified" if _is_under(names, known) else "false"


def _is_under(names: list[str], domains: Sequence[str]) -> bool:
    return any(f".{name}".endswith(f".{domain}") for name in names for domain in domains)
