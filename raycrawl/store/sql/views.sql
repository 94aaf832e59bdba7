-- The views of docs/output.md, over _fetches and _decisions. A name that begins with _ is not public.

create view fetches as
select * exclude (links) from _fetches;

-- For each URL, the request that finished it. It can have several after a crash or --retry-failed.
create view _finishes as
select url, fetch_id, run, fetched_at, outcome, status, error, depth, via, outcome in ('ok', 'redirect') as is_good
from _fetches
where final
qualify row_number() over (partition by url order by is_good desc, run desc, fetched_at desc, fetch_id desc) = 1;

-- Few rows, so that removing them from a scan never holds bodies in memory.
create view _superseded as
select fetch_id from _fetches where final
except
select fetch_id from _finishes;

create view _current as
select * from _fetches anti join _superseded using (fetch_id) where final;

create view pages as
select * exclude (links), null::varchar as duplicate_of from _current where outcome = 'ok';

create view links as
select source, link.target, link.anchor, link.nofollow
from (select url as source, unnest(links) as link from _current where outcome = 'ok');

-- Every way in which a URL has been seen.
create view _sightings as
select link.target as url, source as via, link.nofollow,
    depth + (outcome <> 'redirect')::int as depth,
    if(outcome = 'redirect', hops + 1, 0) as hops,
    if(link.nofollow, 0, share) as cash,
    false as bare
from (
    select url as source, outcome, depth, hops, unnest(links) as link,
        cash / greatest(len([1 for link in links if not link.nofollow]), 1) as share
    from _fetches where final
)
union all
select url, via, false, 0, 0, 1.0, reason is not distinct from 'bare' from _decisions where kind = 'seed';

-- The URLs that are not waiting. A later decision overrules an earlier one, and a failure, but never a good fetch.
create view _settled as
with verdicts as (
    select * from _decisions where kind in ('skip', 'queue')
    qualify row_number() over (partition by url order by run desc, decided_at desc) = 1
), joined as (
    select url, f, v, f.url is not null and (
        f.is_good or v.url is null or (f.run, f.fetched_at) > (v.run, v.decided_at)) as is_finished
    from _finishes f full join verdicts v using (url)
)
select url,
    case when not is_finished then 'skipped' when f.is_good then 'fetched' else 'failed' end as state,
    if(is_finished, f.outcome, v.reason) as reason,
    if(is_finished, f.error, v.detail) as detail,
    if(is_finished, f.depth, v.depth) as depth,
    if(is_finished, f.via, v.via) as via
from joined
where is_finished or v.kind = 'skip';

create view skipped as
select url, reason, detail, depth, via from _settled where state = 'skipped';

create view frontier as
select url, min(depth) as depth, first(via order by nofollow, depth, via nulls first) as via
from _sightings anti join _settled using (url)
group by url;

create view urls as
select * from _settled
union all
select url, 'waiting', null, null, depth, via from frontier;

-- The origins that the latest run gave up on, unless they answered again afterwards.
create view _set_aside as
select d.url, d.host, d.reason, d.detail
from _decisions d anti join (select url, run, fetched_at from _fetches where final) f
    on regexp_extract(f.url, '^[^/]*//[^/]*/') = d.url and f.run = d.run and f.fetched_at > d.decided_at
where d.kind = 'set_aside' and d.run = (select max(run) from _decisions)
qualify row_number() over (partition by d.url order by d.decided_at desc) = 1;

create view hosts as
with requests as (
    select host, any_value(domain) as domain, count(*) as requests,
        count(distinct url) filter (final and outcome = 'ok') as pages,
        count(*) filter (outcome not in ('ok', 'redirect', 'interrupted')
            and (kind = 'page' or status is null or status >= 500 or status = 429)) as errors
    from _fetches group by host
), robots as (
    select host, arg_min(reason, list_position(['present', 'absent', 'unreachable'], reason)) as robots,
        max(seconds) as delay
    from (
        select * from _decisions where kind = 'robots'
        qualify row_number() over (partition by url order by run desc, decided_at desc) = 1
    )
    group by host
), set_aside as (
    select host, min(detail) as set_aside from _set_aside group by host
)
select host, domain, coalesce(requests, 0) as requests, coalesce(pages, 0) as pages, coalesce(errors, 0) as errors,
    coalesce(robots, 'unreachable') as robots, delay, set_aside
from requests full join robots using (host) full join set_aside using (host);

-- Only a revisit can see a change, and no command revisits a page.
create view changes as
select null::varchar as url, null::varchar as event, null::timestamptz as seen_at where false;
