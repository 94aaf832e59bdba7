"""Which shard owns what."""

from functools import lru_cache

from raycrawl.web.urls import domain_of, fingerprint, host_of_origin, origin_of


def shard_of_host(host: str, shards: int) -> int:
    return fingerprint(domain_of(host)) % shards


@lru_cache(maxsize=65536)
def shard_of_origin(origin: str, shards: int) -> int:
    return shard_of_host(host_of_origin(origin), shards)


def shard_of_url(url: str, shards: int) -> int:
    return shard_of_origin(origin_of(url), shards) if shards > 1 else 0


def shard_of_address(address: str, shards: int) -> int:
    return fingerprint(address) % shards
