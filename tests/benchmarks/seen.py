"""Time the seen set at 100 million URLs: python -m tests.benchmarks.seen"""

import argparse
import sys
import time

import numpy as np
import psutil

from raycrawl.store.local.seen import SeenSet

BATCH = 2000  # A busy shard sends about this many fingerprints in one call.


def own_memory():
    """Return the resident bytes of this process, without the files that it has mapped."""
    memory = psutil.Process().memory_info()
    return memory.rss - memory.shared


def batches(seed, urls):
    """Fingerprints are uniform, so random numbers stand for them."""
    chance = np.random.default_rng(seed)
    return (chance.integers(0, 2**64, BATCH, np.uint64).tobytes() for _ in range(urls // BATCH))


def timed(name, seen, work):
    """Check the batches in `work`, print the rate, and return how many fingerprints were new."""
    began, new, asked = time.monotonic(), 0, 0
    for batch in work:
        new, asked = new + len(seen.check_links(batch, b"", b"").admitted), asked + BATCH
    print(f"{name}: {asked / (time.monotonic() - began):,.0f} a second", flush=True)
    return new


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--urls", type=int, default=100_000_000)
    urls, seen, before = parser.parse_args().urls, SeenSet(), own_memory()
    most, rest = (1, urls - urls // 10), (2, urls // 10)
    new = timed("adding nine tenths", seen, batches(*most)) + timed("adding the last", seen, batches(*rest))
    print(f"memory: {(own_memory() - before) / urls:.2f} bytes a URL")
    forgotten = timed("asking for all again", seen, (batch for part in (most, rest) for batch in batches(*part)))
    print(f"taken for duplicates: {urls - new}; forgotten: {forgotten}")
    if new != urls or forgotten:
        sys.exit("the seen set gave a wrong answer")


if __name__ == "__main__":
    main()
