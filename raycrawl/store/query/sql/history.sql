-- What the output knows of each URL that a recrawl might visit again. Times are Unix times.
-- `History.gather` sets the variables: one URL in `_sampling` is taken, and `_round` is the round under way.
-- `_piece` is the number of the piece that is read, and `_is_own` says which URLs belong to it.

create macro _http_time(value) as epoch(try_strptime(value, '%a, %d %b %Y %H:%M:%S GMT'));

create table if not exists _ranks (fingerprint ubigint, rank double);

create table _changes as select fetch_id, url, event from changes;

-- The URLs that a recrawl was the first to find as a page, a redirect or gone.
create table _added as select url, via, is_live from _states where earlier is null and round > 0;

-- How many new pages each page has led to. A link is new if the page's first version lacked it, which rules out the
-- URLs that a crawl left waiting. What a new page links to at its first visit is credited to the same page, for up to
-- 20 steps on that page's host.
create table _births as
with recursive first_versions as (
    select url as via, arg_min(links, (run, fetched_at)) as links from _answers
    where final and kind = 'page' and outcome in ('ok', 'redirect') and url in (select via from _added)
        and url in (select url from _changes where event <> 'created')
    group by url
), newly_linked as materialized (
    from _added semi join first_versions using (via)
    anti join (select via, link.target as url from (select via, unnest(links) as link from first_versions))
        using (via, url)
), inherited as materialized (
    from _added anti join newly_linked using (url) where _host(url) = _host(via)
), born as (
    select url, is_live, via as source, 0 as steps from newly_linked
    union all
    select inherited.url, inherited.is_live, source, steps + 1 from born join inherited on inherited.via = born.url
    where steps < 20 and _host(born.url) = _host(source)
)
select source as url, count(*) as births from born where is_live group by source;

-- The new pages that a sitemap has led to, which its first reading did not list.
create table _newly_listed as
with readings as (
    select url as via, min(round) as first_round, epoch(max(fetched_at)) as sitemap_read_at,
        sitemap_read_at - epoch(min(fetched_at)) as sitemap_watched
    from _fetches where kind = 'sitemap' and outcome in ('ok', 'unchanged') group by url
), listings as (
    select sitemap as via, entry.url, min(round) as round from _entries
    where entry.url in (select url from _added where is_live) group by all
)
select url, sitemap_read_at, sitemap_watched from _added join listings using (via, url) join readings using (via)
where round > first_round and sitemap_watched > 0;

-- A few pages lead to most new ones, and a sample would often miss them all. So these are always in it, and their births
-- are scaled down to its size.
create table _hubs as
select url, births / getvariable('_sampling') as births from _births where _births.births >= getvariable('_sampling');
create macro _is_sampled(address) as
    _fingerprint(address) % getvariable('_sampling')::ubigint = 0 or address in (select url from _hubs);

-- The headers of these pages are those of a shell, which can stay the same however often the content changes.
create table _scripted_urls as
select url from _fetches where rendered or needs_rendering
union select url from _requeued where reason = 'render';

-- Each request for a page. A response `is_whole` if it carried the content, which a 304 does not.
create table _page_requests as
select url, host, fetch_id, run, round, epoch(fetched_at) as moment, outcome, status, final, depth, via, hops, cash,
    digest, content_type, rendered, needs_rendering, scripted.url is not null as is_scripted,
    left(title, 200) as title, outcome in ('ok', 'unchanged') and status <> 304 as is_whole,
    if(is_whole, _validators(headers), null) as validators,
    is_whole and not is_scripted as is_dated,
    if(is_dated, _http_time(headers['last-modified']), null) as modified_at,
    if(is_dated, coalesce(_http_time(headers['date']), moment) - modified_at, null) as age,
    if(is_dated, coalesce(try_cast(regexp_extract(headers['cache-control'], 'max-age=(\d{1,9})', 1) as double),
        _http_time(headers['expires']) - _http_time(headers['date'])), null) as lifetime
from _answers left join _scripted_urls scripted using (url)
where kind = 'page' and outcome not in ('interrupted', 'wall') and _is_sampled(url);

-- If a page was edited and kept its validators, then a 304 from its host proves nothing.
create table _distrusted_hosts as
select distinct host from (
    select host, fetch_id, {'etag': validators.etag, 'date': validators."last-modified"} as own,
        lag(own) over (partition by url order by moment) as earlier
    from _page_requests where is_whole and not is_scripted and url in (select url from _changes)
) semi join (from _changes where event = 'updated') using (fetch_id)
where coalesce(own.etag, own.date) is not null and own is not distinct from earlier;

-- An observation is an answer that shows whether a page has changed. It is flagged if a sitemap's `lastmod` later moved
-- past it. A date that has moved is allowed a day's error, since it may have no time of day, or the wrong zone.
create table _observations as
with observed as materialized (
    select url, host, fetch_id, moment, status, is_whole, modified_at, age,
        fetch_id in (select fetch_id from _changes) as changed
    from _page_requests where final or outcome = 'unchanged' and not (status = 304 and host in (from _distrusted_hosts))
), dates as (
    select url, lastmod, min(heard) as heard, lastmod > min(lastmod) over (partition by url) as has_moved
    from (select entry.url, epoch(entry.lastmod) as lastmod, epoch(fetched_at) as heard from _entries)
    where lastmod is not null and _is_sampled(url) group by url, lastmod
), flagged as (
    select distinct fetch_id, true as flag from dates asof join observed on dates.url = observed.url and heard >= moment
    where lastmod > moment - if(has_moved, 86400, 0)
)
select observed.*, moment - lag(moment) over history as gap, flag is not null as is_flagged,
    lag(flag) over history is not null as was_flagged
from observed left join flagged using (fetch_id) window history as (partition by url order by moment, fetch_id);

-- One row for each URL, numbered by `page` and sorted by host. schedule/recrawl reads the columns by name.
-- Each piece numbers its hosts in a range of its own. A URL that has no rank counts as much as the least that has one.
create table _known_pages as
with requested as (
    select url, max(moment) as asked_at, max(round) as round,
        min(moment) filter (outcome = 'redirect' and moment > last_answer) as redirected_since,
        arg_max(validators, moment) filter (is_whole) as validators,
        arg_max(lifetime, moment) filter (is_whole) as lifetime,
        max(moment) filter (is_whole) as read_at, count_if(is_whole) as reads,
        count(distinct round) filter (round > last_good) as misses
    from (
        select *, coalesce(max(round) filter (outcome in ('ok', 'unchanged')) over (partition by url), -1) as last_good,
            max(moment) filter (outcome in ('ok', 'unchanged')) over (partition by url) as last_answer
        from _page_requests
    )
    group by url
), observed as (
    select url, min(moment) as first_at, max(moment) as seen_at, arg_max(is_flagged, moment) as is_flagged,
        count_if(was_flagged) as flags, count_if(was_flagged and changed) as true_flags,
        count_if(status = 304 and moment > read_at) as unread
    from _observations join (select url, read_at from requested) using (url) group by url
), refusals as (
    select url, max(epoch(decided_at)) as refused_at, max(round) as round
    from _skipped join _rounds using (run) group by url
), deletions as (
    -- A page that is now deleted is taken to have died halfway between the two visits that show it.
    select url, arg_max(moment - coalesce(gap, 0) / 2, moment) as deleted_at
    from _changes join _observations using (url, fetch_id) group by url having arg_max(event, moment) = 'deleted'
), promises as (
    -- This is how often a sitemap says that the page changes, in seconds.
    select url, min(map {'always': 1, 'hourly': 1, 'daily': 24, 'weekly': 168, 'monthly': 730, 'yearly': 8760,
        'never': 87600}[changefreq]) * 3600 as promised
    from sitemap_urls group by url
), delays as (
    select host, arg_max(delay, (run, decided_at)) as delay from _robots_read group by host
)
select row_number() over (order by host, url) - 1 as page,
    (getvariable('_piece')::bigint << 40) + dense_rank() over (order by host) as host_number,
    coalesce(rank, (select min(rank) from _ranks), 1) / (select coalesce(avg(rank), 1) from _ranks) as importance,
    url, depth, via, hops, cash, outcome = 'ok' as is_page, if(is_page, fetch_id, null) as content_id, digest, title,
    content_type, digest is null or list_contains(getvariable('_runs_without_bodies')::int[], run) as has_no_body,
    rendered as is_rendered, needs_rendering,
    -- A page that is to be rendered is asked for without conditions, since a 304 would bring no shell to render.
    if(rendered or needs_rendering, _validators(map {'x-robots-tag': validators."x-robots-tag"}), validators)
        as validators,
    redirected_since, host in (from _distrusted_hosts) as is_distrusted, read_at, reads::int as reads,
    unread::int as unread, misses, first_at, seen_at, greatest(asked_at, refused_at) as asked_at,
    is_flagged, flags::int as flags, true_flags::int as true_flags,
    coalesce(_hubs.births, _births.births, 0) as births, sitemap_read_at, sitemap_watched,
    deleted_at is not null as is_deleted, coalesce(deleted_at, seen_at) - first_at as watched,
    coalesce(promised, if(lifetime >= 600, lifetime, null))::double as promised, coalesce(delay, 0) as delay,
    greatest(requested.round, refusals.round) = getvariable('_round') as is_done,
    _origin(url) || '/' in (select url from _set_aside) as is_set_aside
from (
    select url, host, fetch_id, run, outcome, depth, via, hops, cash, digest, title, content_type, rendered,
        outcome = 'ok' and (needs_rendering or is_queued is true) as needs_rendering
    from _page_requests semi join _finishes using (fetch_id) left join _queued_to_render using (fetch_id)
    where _can_revisit(url, outcome) and _is_own(url)
)
join requested using (url) join observed using (url) left join refusals using (url) left join deletions using (url)
left join _births using (url) left join _hubs using (url) left join _newly_listed using (url)
left join promises using (url) left join delays using (host) left join _ranks on fingerprint = _fingerprint(url)
order by page;

-- These versions got their dates together with another page of their host. A deploy takes time to write its files, so
-- dates that are up to 5 seconds apart count as the same.
create table _shared_dates as
select fetch_id from _observations where modified_at is not null and (changed or gap is null)
qualify count(*) over (partition by host order by modified_at range between 5 preceding and 5 following) > 1;

-- The rate at which a page changes may itself change, so only its latest 100 observations count.
create table _recent_observations as
select page, gap, changed, age, fetch_id in (from _shared_dates) as is_date_shared
from _observations join (select url, page from _known_pages) using (url)
qualify row_number() over (partition by page order by moment desc) <= 100
order by page;
