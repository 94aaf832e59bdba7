"""Which shard owns what."""

from collections.abc import Iterable
from functools import lru_cache

from raycrawl.records.links import FoundUrls, LinkScores
from raycrawl.records.requests import Request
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


def by_shard(requests: Iterable[Request], shards: int) -> list[list[Request]]:
    parts: list[list[Request]] = [[] for _ in range(shards)]
    for request in requests:
        parts[shard_of_url(request.url, shards)].append(request)
    return parts


def deal(found_urls: FoundUrls, scores: LinkScores, shards: int) -> list[tuple[FoundUrls, LinkScores]]:
    """Each shard's part of a batch of links."""
    if shards == 1:
        return [(found_urls, scores)]
    parts = [(FoundUrls(part, {}), LinkScores.none()) for part in by_shard(found_urls.requests, shards)]
    for url, context in found_urls.contexts.items():
        parts[shard_of_url(url, shards)][0].contexts[url] = context
    for url, cash in scores.cash.items():
        part = parts[shard_of_url(url, shards)][1]
        part.cash[url], part.inlinks[url] = cash, scores.inlinks[url]
    for url, relevance in scores.relevance.items():
        parts[shard_of_url(url, shards)][1].relevance[url] = relevance
    for vote in scores.votes:
        parts[shard_of_host(vote[1], shards)][1].votes.append(vote)
    return parts


def shard_of_address(address: str, shards: int) -> int:
    return fingerprint(address) % shards
