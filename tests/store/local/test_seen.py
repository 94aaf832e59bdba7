import random

from raycrawl.store.local import seen
from raycrawl.store.local.seen import SeenSet


def test_it_agrees_with_a_set_through_spills_merges_and_shared_top_bits(monkeypatch):
    monkeypatch.setattr(seen, "_MERGE_SLICE", 300)
    chance = random.Random(1)
    tops = [0, 2**32 - 1, *(chance.getrandbits(32) for _ in range(200))]
    pool = [chance.choice(tops) << 32 | chance.getrandbits(32) for _ in range(5000)] + [0, 2**64 - 1]
    ours, model = SeenSet(recent_limit=64), set()
    for _ in range(200):
        add = chance.choices(pool, k=chance.randrange(80))
        probe = chance.choices(pool, k=chance.choice([30, 900]))  # each side of seen._FEW
        expected = [fingerprint not in model and not model.add(fingerprint) for fingerprint in add]
        assert ours.check(add, probe) == (expected, [fingerprint in model for fingerprint in probe])
    assert len(ours) == len(model) > 3000
    assert ours.check([], pool)[1] == [fingerprint in model for fingerprint in pool]
