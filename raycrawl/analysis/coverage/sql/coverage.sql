-- The views that this package reads, which build on store/query/sql/discovery.sql. Each result is small.
-- A `step` is a moment of the crawl, given as the number of pages that it held then.

-- A notch is a range of steps. There are 64 notches for each doubling of the pages, so that a large crawl has few
-- notches and its start keeps its detail.
create macro _notch(step) as if(step < 1, -1, ceil(64 * log2(greatest(step, 1))))::int;

-- This says by how much each of a level's running totals changed in each notch. The step 2147483647 stands for never.
create view _growth with (defer_binding) as
with by_step as (
    select seen_at as step, count_if(linked_at = seen_at) as linked, sqrt(count_if(is_from_page)) as damped
    from _nodes where url_state <> 'out' group by all
), changes as (
    select level, step, new as seen from _firsts
    union all by name select level, first as step, weight as once from _returns
    union all by name select level, second as step, -weight as once, weight as twice from _returns
        where second < 2147483647
    union all by name select level, third as step, -weight as twice from _returns where third < 2147483647
    union all by name select 'urls' as level, step, 1 as finished from _steps where is_current
    union all by name select 'urls' as level, * from by_step
)
select level, _notch(step) as notch, coalesce(sum(columns(* exclude (level, step))), 0)::double as "\0" from changes
group by level, notch;

create view _probe_steps with (defer_binding) as
select step from _steps semi join (from _fetches where drawn_from is not null) using (fetch_id) where is_page;

-- This counts the URLs to which each probe was the first to link, by the notch in which they were seen again, if any.
create view _probe_finds with (defer_binding) as
select steps[1] as step, if(len(steps) > 1, _notch(steps[2]), null) as notch, count(*) as urls
from (
    select min(step, 2) as steps from _arrivals
    semi join (from _nodes where is_from_page and url_state <> 'out' and seen_at in (from _probe_steps)) using (url)
    group by url
)
group by all;

-- This is the sum over the hosts whose sitemaps are a fair second sample: see `_host_figures`.
create view _sitemap_sample with (defer_binding) as
select coalesce(sum(columns(*)), 0)::bigint as "\0"
from (
    select waiting, unseen, listed, unlisted, unlinked, unlinked * unlisted / listed as uncapped
    from _host_figures where is_sampled
);

create view _waiting_by_depth with (defer_binding) as
select depth, count(*) as urls from frontier
where _fingerprint(url) in (select url from _nodes where url_state = 'waiting') group by depth;

-- This is one row, which counts the URLs by how they stand. `admitted` is the share of the new in-scope URLs of the
-- crawl's latest half that joined the frontier, and `admitted_within_limits` is the same without those that a limit
-- refused. `unsampled_pages` counts the pages that found new URLs, of which some wait and none has been fetched.
create view _url_counts with (defer_binding) as
with size as (
    select coalesce(max(step), 0) as pages from _steps
)
select (from size) as pages, count(*) filter (url_state = 'finished') as finished,
    count(*) filter (url_state = 'waiting') as waiting, count(*) filter (url_state = 'unreachable') as unreachable,
    count(*) filter (url_state = 'limited') as limited, count(*) filter (url_state = 'refused') as refused,
    (select count(*) from _verdicts where is_failed) as failed,
    (select count(*) from _sitemaps anti join _set_aside aside on aside.url = _head(_sitemaps.url) || '/'
        where state = 'waiting') as sitemaps_waiting,
    coalesce(avg(if(url_state in ('finished', 'waiting'), 1, 0))
        filter (url_state <> 'out' and 2 * seen_at > (from size)), 1) as admitted,
    coalesce(avg(if(url_state in ('finished', 'waiting'), 1, 0))
        filter (url_state not in ('out', 'limited') and 2 * seen_at > (from size)), 1) as admitted_within_limits,
    count(*) filter (url_state = 'waiting' and sightings = 1) as waiting_linked_once,
    (select count(*) from (
        select seen_at from _nodes where url_state = 'waiting'
        except select seen_at from _nodes where url_state = 'finished'
    )) as unsampled_pages,
    (select count(*) from _probe_steps) as probes
from _nodes;

-- This counts the URLs that keep the crawl from being complete, by the reasons that completeness.py explains.
create view _left_out with (defer_binding) as
select left_out_as as cause, count(*) as urls from _settled where cause is not null group by all
union all select 'sitemap', urls from _sitemaps_left_out
union all select 'unreachable', (select count(*) from _nodes where url_state = 'unreachable') + count(*)
from _sitemaps semi join _set_aside aside on aside.url = _head(_sitemaps.url) || '/' where state = 'waiting';

-- This is the pages a second in the latest half of the crawl. Pauses, recrawls and the time between runs do not count.
create view _pace with (defer_binding) as
with spans as (
    select run, min(asked_at) as began, max(asked_at) as ended, count(*) - 1 as pages
    from _steps anti join _rounds using (run) where is_page and 2 * step >= (select max(step) from _steps) group by run
)
select sum(pages) / nullif(greatest(sum(epoch(ended - began) - _seconds_paused(began, ended)), 0), 0) as rate
from spans;

-- `cap` is limits.max_pages_per_host, or null if that is not set. `room` is the number of further pages that the cap
-- allows a host, and `backlog` is the number of its waiting URLs that fit in that room.
create macro _backlogs(cap) as table
select host, greatest(cap - pages, 0) as room, if(cap is null, waiting, least(coalesce(waiting, 0), room)) as backlog
from (select host, pages from host_coverage) left join (
    select host, count(*) as waiting from _nodes join _origins using (origin) where url_state = 'waiting' group by host
) using (host)
where waiting is not null or cap is not null;

-- This gives the host whose waiting URLs take longest, when each takes the host's delay. `least_delay` is
-- politeness.delay.
create macro _slowest_host(least_delay, cap) as table
select backlog, greatest(least_delay, seconds) as seconds_per_url
from _backlogs(cap) left join (
    select host, arg_max(delay, (run, decided_at)) as seconds from _robots_read group by host
) using (host)
order by backlog * seconds_per_url desc
limit 1;
