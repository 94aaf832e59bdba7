-- What is left to judge or fetch, with all that the orders rank by. It groups numbers only, which can spill to disk.

create or replace temp table _follows as
select _fingerprint(url) as target, _fingerprint(via || ' ' || _origin(url)) as family, share, seen_at
from _sightings where is_link and not nofollow and getvariable('_counts_kin');

create or replace temp table _open as
select _fingerprint(url) as target, url, via, depth, hops, nofollow, is_foreign, is_unsafe, is_listed, bare, round,
    is_link and not nofollow as is_inlink,
    share * if(is_link, getvariable('_cash_factor')::double * cash + getvariable('_cash_bonus')::double, cash) as cash
from (from _sightings where depth > 0) anti join _done using (url)
union all by name
select _fingerprint(url) as target, url, via, depth, hops, nofollow, is_foreign, is_unsafe, is_listed, bare, round,
    false as is_inlink, share * cash as cash
from _sightings where depth = 0;

create or replace temp table _births as
select target, arg_min(family, seen_at) as family, arg_min(share, seen_at) as share from _follows group by target;

create or replace temp table _kinship as
with wanted as materialized (from _births semi join _open using (target))
select target, round(1 / share)::int as fan_out, kin, new_kin
from wanted
join (select family, count(*)::int as kin from _follows semi join wanted using (family) group by family) using (family)
join (select family, count(*)::int as new_kin from _births semi join wanted using (family) group by family)
using (family);

drop table _follows;
drop table _births;

create or replace temp table _sums as
select target, min(round) = 0 as is_backlog, bool_or(bare) as bare, count(*) filter (is_inlink) as inlinks,
    sum(cash) as cash, bool_and(is_listed) as listed,
    arg_min(rowid, ((is_foreign::bigint << 61) + (is_unsafe::bigint << 60) + (nofollow::bigint << 59)
        + (depth::bigint << 30) + hops)::hugeint * 18446744073709551616 + _fingerprint(via)) as nearest
from _open group by target;

create or replace temp view _backlog as
select url, depth, via, _sums.cash, hops, nofollow, _sums.bare, listed, is_foreign as "foreign", is_unsafe as unsafe,
    coalesce(fan_out, 0) as fan_out, coalesce(kin, 0) as origin_links, coalesce(new_kin, 0) as new_origin_links,
    inlinks, is_backlog
from _sums join _open on _open.rowid = nearest
left join _kinship on _kinship.target = _sums.target
left join (select url, min(decided_at) as seeded_at from _decisions where kind = 'seed' group by url) using (url)
order by depth, is_backlog, seeded_at, _origin(url);
