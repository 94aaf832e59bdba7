"""Which shard owns what."""

from functools import lru_cache

from raycrawl.records import Credits, Target
from raycrawl.web.urls import domain_of, fingerprint, host_of_origin, origin_of

_CPUS_PER_SHARD = 8


def shard_count(cpus: int, nodes: int) -> int:
    return max(cpus // _CPUS_PER_SHARD, nodes)


def shard_of_host(host: str, shards: int) -> int:
    return fingerprint(domain_of(host)) % shards


@lru_cache(maxsize=65536)
def shard_of_origin(origin: str, shards: int) -> int:
    return shard_of_host(host_of_origin(origin), shards)


def shard_of_url(url: str, shards: int) -> int:
    return shard_of_origin(origin_of(url), shards) if shards > 1 else 0


def deal(targets: list[Target], credits: Credits, shards: int) -> list[tuple[list[Target], Credits]]:
    """Each shard's part of a batch of links."""
    if shards == 1:
        return [(targets, credits)]
    parts: list[tuple[list[Target], Credits]] = [([], Credits.none()) for _ in range(shards)]
    for target in targets:
        parts[shard_of_url(target.url, shards)][0].append(target)
    for url, cash in credits.cash.items():
        part = parts[shard_of_url(url, shards)][1]
        part.cash[url], part.inlinks[url] = cash, credits.inlinks[url]
    for url, relevance in credits.relevance.items():
        parts[shard_of_url(url, shards)][1].relevance[url] = relevance
    for vote in credits.votes:
        parts[shard_of_host(vote[1], shards)][1].votes.append(vote)
    return parts


def shard_of_address(address: str, shards: int) -> int:
    return fingerprint(address) % shards
