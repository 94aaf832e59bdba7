"""Which shard owns what.

Registrable domains are hashed into a fixed number of *partitions*, and each shard owns a range of those. What is stored
by partition thus serves any number of shards. An address belongs to the shard of its own hash.
"""

from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache

from raycrawl.records.links import FoundUrls, LinkScores
from raycrawl.records.requests import Request
from raycrawl.web.urls import domain_of, fingerprint, host_of_origin, origin_of

PARTITIONS = 1024
_CPUS_PER_SHARD = 8


def shard_count(cpus: int, nodes: int) -> int:
    return max(cpus // _CPUS_PER_SHARD, nodes)


def partition_of_host(host: str) -> int:
    return fingerprint(domain_of(host)) % PARTITIONS


def partitions_of_shard(index: int, shards: int) -> range:
    return range(index * PARTITIONS // shards, (index + 1) * PARTITIONS // shards)


def shard_of_host(host: str, shards: int) -> int:
    """This is the inverse of `partitions_of_shard`. With PARTITIONS for `shards`, it gives the host's partition."""
    return ((partition_of_host(host) + 1) * shards - 1) // PARTITIONS


@lru_cache(maxsize=65536)
def shard_of_origin(origin: str, shards: int) -> int:
    return shard_of_host(host_of_origin(origin), shards)


def shard_of_url(url: str, shards: int) -> int:
    return shard_of_origin(origin_of(url), shards) if shards > 1 else 0


def by_shard(requests: Iterable[Request], shards: int) -> list[list[Request]]:
    parts: list[list[Request]] = [[] for _ in range(shards)]
    for request in requests:
        parts[shard_of_url(request.url, shards)].append(request)
    return parts


def deal(found_urls: FoundUrls, scores: LinkScores, shards: int) -> list[tuple[FoundUrls, LinkScores]]:
    """Split a batch of links into the part for each shard."""
    if shards == 1:
        return [(found_urls, scores)]
    found_parts = [FoundUrls(part, []) for part in by_shard(found_urls.requests, shards)]
    score_parts = [LinkScores.none() for _ in range(shards)]
    for page in found_urls.pages:
        shares: defaultdict[int, dict[str, bytes]] = defaultdict(dict)
        for origin, urls in page.by_origin.items():
            shares[shard_of_origin(origin, shards)][origin] = urls
        for shard, by_origin in shares.items():
            found_parts[shard].pages.append(page._replace(by_origin=by_origin))
    for url, cash in scores.cash.items():
        part = score_parts[shard_of_url(url, shards)]
        part.cash[url], part.inlinks[url] = cash, scores.inlinks[url]
    for url, relevance in scores.relevance.items():
        score_parts[shard_of_url(url, shards)].relevance[url] = relevance
    for voter, domain in scores.votes:
        score_parts[shard_of_host(domain, shards)].votes.append((voter, domain))
    return list(zip(found_parts, score_parts, strict=True))


def shard_of_address(address: str, shards: int) -> int:
    return fingerprint(address) % shards
