-- The view `_backlog`: the URLs that are left to judge or fetch, with everything that a crawl order ranks them by.
--
-- `Journal.backlog` sets the variables and defines `_done`. It runs the statements one by one, so each ends with a
-- semicolon at the end of a line. They group by numbers only, because such a grouping can spill to disk.

-- Each link that may be followed. Its `family` stands for its source page together with its target's origin.
create or replace temp table _followed_links as
select _fingerprint(url) as target, _fingerprint(via || ' ' || _origin(url)) as family, share, seen_at
from _sightings where is_link and not nofollow and getvariable('_counts_origin_links');

-- The sightings of the URLs that are not done, and of all seeds, since the seeds make the scope.
create or replace temp table _open_sightings as
select _fingerprint(url) as target, url, via, depth, hops, nofollow, is_foreign, is_unsafe, is_listed, bare, round,
    is_link and not nofollow as is_inlink,
    share * if(is_link, getvariable('_cash_factor')::double * cash + getvariable('_cash_bonus')::double, cash) as cash
from (from _sightings where depth > 0) anti join _done using (url)
union all by name
select _fingerprint(url) as target, url, via, depth, hops, nofollow, is_foreign, is_unsafe, is_listed, bare, round,
    false as is_inlink, share * cash as cash
from _sightings where depth = 0 and (hops > 0 or getvariable('_with_seeds'));

create or replace temp table _first_links as
select target, arg_min(family, seen_at) as family, arg_min(share, seen_at) as share from _followed_links group by target;

-- For each open URL, the counts of the page that first linked to it. records/requests.py explains the three counts.
create or replace temp table _link_contexts as
with wanted as materialized (from _first_links semi join _open_sightings using (target))
select target, round(1 / share)::int as fan_out, origin_links, new_origin_links
from wanted
join (
    select family, count(*)::int as origin_links from _followed_links semi join wanted using (family) group by family
) using (family)
join (
    select family, count(*)::int as new_origin_links from _first_links semi join wanted using (family) group by family
) using (family);

drop table _followed_links;
drop table _first_links;

-- `nearest` is the sighting that admission is most likely to accept. The ranking is packed into one number: first
-- whether it is foreign, unsafe or nofollow, then its depth and its hops, and last its source, to break ties.
create or replace temp table _open_urls as
select target, min(round) = 0 as is_backlog, bool_or(bare) as bare, count(*) filter (is_inlink) as inlinks,
    sum(cash) as cash, bool_and(is_listed) as listed,
    arg_min(rowid, ((is_foreign::bigint << 61) + (is_unsafe::bigint << 60) + (nofollow::bigint << 59)
        + (depth::bigint << 30) + hops)::hugeint * 18446744073709551616 + _fingerprint(via)) as nearest
from _open_sightings group by target;

-- Every column but `is_backlog` is the field of `Request` that has its name.
create or replace temp view _backlog as
select url, depth, via, _open_urls.cash, hops, nofollow, _open_urls.bare, listed, is_foreign as "foreign",
    is_unsafe as unsafe, coalesce(fan_out, 0) as fan_out, coalesce(origin_links, 0) as origin_links,
    coalesce(new_origin_links, 0) as new_origin_links, inlinks, is_backlog
from _open_urls join _open_sightings on _open_sightings.rowid = nearest
left join _link_contexts on _link_contexts.target = _open_urls.target
left join (select url, min(decided_at) as seeded_at from _seed_added
    where depth > 0 or getvariable('_with_seeds') group by url) using (url)
order by depth, is_backlog, seeded_at, _origin(url);
