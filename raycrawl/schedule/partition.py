"""Which shard owns what.

Registrable domains are hashed into a fixed number of *partitions*, and each shard owns a range of those. What is stored
by partition thus serves any number of shards. An address belongs to the shard of its own hash.
"""

from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from raycrawl.records.links import FoundUrls, LinkScores
from raycrawl.records.requests import Request
from raycrawl.web.urls import domain_of, fingerprint, host_of_origin, origin_of

PARTITIONS = 1024
_CPUS_PER_SHARD = 8


class LinkBatchPart(NamedTuple):
    found_urls: FoundUrls
    scores: LinkScores


def shard_count(cpus: int, nodes: int) -> int:
    return min(max(cpus // _CPUS_PER_SHARD, nodes), PARTITIONS)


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


def deal(found_urls: FoundUrls, scores: LinkScores, shards: int) -> defaultdict[int, LinkBatchPart]:
    """Split a batch of links by shard. Only the shards that get anything are keys, and the others' parts are empty."""
    parts = defaultdict[int, LinkBatchPart](lambda: LinkBatchPart(FoundUrls([], []), LinkScores.none()))
    if shards == 1:
        parts[0] = LinkBatchPart(found_urls, scores)
        return parts
    for request in found_urls.requests:
        parts[shard_of_url(request.url, shards)].found_urls.requests.append(request)
    for page in found_urls.pages:
        shares: defaultdict[int, dict[str, bytes]] = defaultdict(dict)
        for origin, urls in page.by_origin.items():
            shares[shard_of_origin(origin, shards)][origin] = urls
        for shard, by_origin in shares.items():
            parts[shard].found_urls.pages.append(page._replace(by_origin=by_origin))
    for url, cash in scores.cash.items():
        part = parts[shard_of_url(url, shards)].scores
        part.cash[url], part.inlinks[url] = cash, scores.inlinks[url]
    for url, relevance in scores.relevance.items():
        parts[shard_of_url(url, shards)].scores.relevance[url] = relevance
    for voter, domain in scores.votes:
        parts[shard_of_host(domain, shards)].scores.votes.append((voter, domain))
    return parts


def shard_of_address(address: str, shards: int) -> int:
    return fingerprint(address) % shards
