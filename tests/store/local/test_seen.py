import random
from array import array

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
        probe = chance.choices(pool, k=chance.choice([30, 900]))  # each side of seen._FEWEST_TO_SEARCH_IN_STEP
        expected = [fingerprint not in model and not model.add(fingerprint) for fingerprint in add]
        assert ours.check(add, probe) == (expected, [fingerprint in model for fingerprint in probe])
    assert len(ours) == len(model) > 3000
    assert ours.check([], pool)[1] == [fingerprint in model for fingerprint in pool]


def test_a_link_is_admitted_once_and_refused_once_unless_it_was_admitted():
    chance, ours, admitted, refused = random.Random(1), SeenSet(recent_limit=64), set(), set()
    pool = [chance.getrandbits(64) for _ in range(600)]
    for _ in range(30):
        columns = [array("Q", chance.choices(pool, k=chance.randrange(40))) for _ in range(3)]
        to_admit, to_refuse, undecided = map(set, columns)
        new, admitted = to_admit - admitted, admitted | to_admit
        expected = new, new & refused, to_refuse - refused - admitted, undecided - admitted
        assert ours.check_links(*(column.tobytes() for column in columns)) == expected
        refused |= to_refuse
