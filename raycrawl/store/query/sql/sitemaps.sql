-- Sitemaps and what they list: docs/sitemaps.md. A sitemap is read once for each site that names it.

create macro _site(url) as _site_of(_host(url));

-- The origin for which a sitemap was read. That is the origin that named it, or its own if it is a seed.
create macro _sitemap_owner(url, depth, via) as if(depth = 0, _origin(url), via);

-- Each entry of each reading of a sitemap. `share` is the cash that the entry gets.
create view _entries with (defer_binding) as
select url as sitemap, fetch_id, round, fetched_at, hops, _sitemap_owner(url, depth, via) as speaks_for,
    cash * unnest(entry_shares) as share, unnest(entries) as entry
from _fetches where kind = 'sitemap';

create view sitemap_urls with (defer_binding) as
select distinct sitemap, entry.url, entry.lastmod, entry.changefreq, entry.priority
from _entries semi join (
    select arg_max(fetch_id, (run, fetched_at)) as fetch_id from _fetches
    where kind = 'sitemap' and concluded group by url, _site(_sitemap_owner(url, depth, via))
) using (fetch_id)
where not entry.is_sitemap;

-- The origins whose sitemaps have been looked for.
create view _searched_origins with (defer_binding) as select origin from _sitemap_named;

-- The sitemaps that other sitemaps list.
create view _listed_sitemaps with (defer_binding) as
select entry.url, speaks_for as via, hops + 1 as hops, entry.is_foreign, share as cash from _entries where entry.is_sitemap;

-- The state of each sitemap. No decision overrules a good reading, and only a later run's decision overrules a failure.
create view _sitemaps with (defer_binding) as
with readings as (
    select url, _sitemap_owner(url, depth, via) as via, run, fetched_at, outcome, error, len(entries) as entries,
        -- A sitemap that is a seed is also one of the crawl's URLs, and is counted there if it is left out.
        if(final, null, left_out_as) as left_out_as
    from _answers where kind = 'sitemap' and concluded
), nearest as (
    select url, _site(via) as site, min({'is_foreign': is_foreign, 'hops': hops, 'via': via, 'cash': cash}) as route
    from (
        select url, origin as via, 0 as hops, false as is_foreign, 0.01 as cash from _sitemap_named
        union all select url, via, hops, is_foreign, cash from _listed_sitemaps
        -- A reading counts as the longest route, so it is chosen only if nothing else names the sitemap.
        union all select url, via, 1000, false, 0 from readings
    )
    group by all
), last_readings as (
    select url, _site(via) as site, max({'run': run, 'at': fetched_at, 'outcome': outcome, 'error': error,
        'entries': entries, 'left_out_as': left_out_as}) as reading
    from readings group by all
), last_decisions as (
    select url, _site(via) as site, max({'run': run, 'at': decided_at, 'state': state, 'reason': reason,
        'detail': detail, 'left_out_as': left_out_as}) as decision
    from _request_decisions where kind = 'sitemap' group by all
), joined as (
    select url, route, reading, decision, reading is not null and (
        reading.outcome in ('ok', 'redirect') or decision is null or decision.run <= reading.run) as is_answered
    from nearest left join last_readings using (url, site) left join last_decisions using (url, site)
)
select url, route.via,
    case
        when not is_answered then coalesce(decision.state, 'waiting')
        when reading.outcome in ('ok', 'redirect') then 'fetched'
        else 'failed'
    end as state,
    if(is_answered, reading.outcome, decision.reason) as reason,
    if(is_answered, reading.error, decision.detail) as detail,
    reading.entries, route.hops, route.is_foreign, route.cash,
    if(is_answered, reading.left_out_as, decision.left_out_as) as left_out_as
from joined;

create view sitemaps with (defer_binding) as
select url, via, state, reason, detail, entries from _sitemaps;

create view _sitemaps_left_out with (defer_binding) as
select count(left_out_as) as urls from _sitemaps;
