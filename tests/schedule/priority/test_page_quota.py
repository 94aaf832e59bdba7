from hypothesis import given
from hypothesis import strategies as st

from raycrawl.schedule.priority.page_quota import Need, PageQuota, next_caps


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 9), st.sampled_from(Need)), min_size=1), st.integers(0, 20))
def test_caps_never_pass_the_limit_and_all_of_it_reaches_the_shards_that_need_it(shards, free):
    quotas = [PageQuota(used + unused, used, need) for used, unused, need in shards]
    limit = sum(quota.cap for quota in quotas) + free
    caps = next_caps(limit, quotas)
    # A shard may use its old cap until it hears of the new one.
    assert sum(max(cap, quota.cap) for cap, quota in zip(caps, quotas, strict=True)) <= limit
    caps = next_caps(limit, [quota._replace(cap=cap) for quota, cap in zip(quotas, caps, strict=True)])
    assert sum(caps) == limit
    if any(quota.need for quota in quotas):
        assert all(cap == quota.used for quota, cap in zip(quotas, caps, strict=True) if not quota.need)
