-- One row for each URL in `_unsummed`, whose rows are sightings or sums of them. Summing in stages changes no result.
--
-- The row keeps the URL's nearest sighting, which is the one that admission is most likely to accept. The ranking is
-- packed into one number: first whether it is foreign, unsafe or nofollow, then its depth and its hops, and last its
-- source, to break ties. The grouping has only numbers, because such a grouping can spill to disk.
create view _summed_sightings with (defer_binding) as
with sums as (
    select
        arg_min(rowid, ((is_foreign::bigint << 61) + (is_unsafe::bigint << 60) + (nofollow::bigint << 59)
            + (depth::bigint << 30) + hops)::hugeint * 18446744073709551616 + _fingerprint(via)) as nearest,
        bool_and(is_listed) as is_listed, bool_or(bare) as bare, min(round) as round, min(seeded_at) as seeded_at,
        sum(inlinks)::int as inlinks, sum(link_cash) as link_cash, sum(link_share) as link_share,
        sum(other_cash) as other_cash, min(linked_at) as linked_at, arg_min(family, linked_at) as family,
        arg_min(fan_out, linked_at) as fan_out, arg_min(origin_links, linked_at) as origin_links
    from _unsummed group by target
)
select partition, target, url, via, depth, hops, nofollow, is_foreign, is_unsafe, sums.* exclude (nearest)
from _unsummed join sums on _unsummed.rowid = nearest;

-- The URLs of `_unsummed` that are left to judge or fetch, with all that a crawl order ranks them by. Every seed is here
-- too, done or not. Each column but `is_backlog` is the field of `Request` that has its name.
--
-- `ResumeReader.backlog` sets the variables and makes `_done`. If `_unsummed` has one of several slices of a partition,
-- it has that share of a family's first links, so their count is then an estimate.
create view _backlog with (defer_binding) as
with sightings as materialized (
    from _summed_sightings
), first_links as (
    select family, count(*) * getvariable('_slices') as links from sightings group by family
)
select url, depth, via,
    other_cash + getvariable('_cash_factor')::double * link_cash + getvariable('_cash_bonus')::double * link_share as cash,
    hops, nofollow, bare, is_listed as listed, is_foreign as "foreign", is_unsafe as unsafe,
    coalesce(fan_out, 0) as fan_out, coalesce(origin_links, 0) as origin_links,
    least(coalesce(first_links.links, 0), coalesce(origin_links, 0)) as new_origin_links, inlinks, round = 0 as is_backlog
from sightings left join first_links using (family)
where depth = 0 or target not in (from _done)
order by depth > 0, is_backlog, seeded_at, _head(url), depth, linked_at;
