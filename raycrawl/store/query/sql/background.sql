-- The state of each background request, such as a link check. records/kinds.py says which kinds these are.
-- Such a request's row is never `final`, so no view of pages or URLs has it.

-- The row that concluded each request. A redirect has its Location as its one link. A URL that was fetched to render a
-- page is not requested again for a link check, so the asset's row answers for that.
create view _background_results with (defer_binding) as
select kind, url, depth, via, hops, run, fetched_at, outcome, status, error,
    if(outcome = 'redirect', links[1].target, null) as location
from (
    from _fetches where list_contains(_background_kinds(), kind) and concluded
    union all
    select * replace ('link_check' as kind) from _fetches
    where kind = 'asset' and method = 'GET' and outcome in ('ok', 'http_error') and not is_error
        and url in (select url from _request_refused where reason = 'is_asset')
)
qualify row_number() over (partition by kind, url order by run desc, fetched_at desc, fetch_id desc) = 1;

-- The requests that a response leads to: a check of each asset of a page, and the target of a request's redirect.
create view _background_links with (defer_binding) as
select 'link_check' as kind, unnest(assets).target as url, _fetches.url as via, 0 as hops, depth + 1 as depth
from _fetches where final and assets is not null
union all
select kind, links[1].target, url, hops + 1, depth from _fetches
where list_contains(_background_kinds(), kind) and concluded and outcome = 'redirect' and len(links) > 0;

-- Every request that is to be made. It is named by a decision or by a response.
create view _background_requests with (defer_binding) as
with results as materialized (
    from _background_results
), decisions as materialized (
    from _request_decisions where list_contains(_background_kinds(), kind)
), routes as (
    -- A decision does not say how many redirects led to its URL. The redirect's row does, and has the same `via`.
    select kind, url, via, max(hops) as hops, coalesce(min(depth), 1) as depth from (
        select kind, url, via, 0 as hops, depth from decisions
        union all select kind, url, via, hops, depth from _background_links
        union all select kind, url, via, hops, depth from results
    )
    group by kind, url, via
), nearest as (
    select kind, url, min({'hops': hops, 'depth': depth, 'via': via}) as route from routes group by kind, url
), latest as (
    from decisions qualify row_number() over (partition by kind, url order by run desc, decided_at desc) = 1
), joined as (
    -- A shard may record that it queued a request after it began. So within a run, the row wins over that.
    select kind, url, route, result, decision, result.url is not null and (
        decision.url is null or decision.reason is not distinct from 'is_asset' or result.run > decision.run
        or result.run = decision.run and (decision.state = 'waiting' or result.fetched_at > decision.decided_at)
    ) as is_answered
    from nearest left join results result using (kind, url) left join latest decision using (kind, url)
)
select kind, url,
    case
        when not is_answered then coalesce(decision.state, 'waiting')
        when result.outcome in ('ok', 'redirect') then 'ok'
        else 'failed'
    end as state,
    if(is_answered, result.outcome, decision.reason) as reason,
    if(is_answered, result.error, decision.detail) as detail,
    if(is_answered, result.status, null) as status,
    route.via, route.depth, route.hops, if(is_answered, result.location, null) as location
from joined;
