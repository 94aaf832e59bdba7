-- Hosts and domains, and what the crawl has learned about them.

create view _latest_run with (defer_binding) as select max(run) as run from _decisions;

-- The origins that the latest run gave up on, unless they answered again afterwards. `url` is the origin's root.
create view _set_aside with (defer_binding) as
select d.url, d.host, d.reason, d.detail
from _origin_set_aside d anti join (select url, run, fetched_at from _fetches where final or outcome = 'unchanged') f
    on _origin(f.url) || '/' = d.url and f.run = d.run and f.fetched_at > d.decided_at
where d.run = (from _latest_run)
qualify row_number() over (partition by d.url order by d.decided_at desc) = 1;

create view hosts with (defer_binding) as
with requests as (
    select host, any_value(domain) as domain, count(*) as requests,
        count(*) filter (final and outcome = 'ok' and kind = 'page' and fetch_id not in (from _superseded)) as pages,
        count(*) filter (is_error) as errors
    from _fetches group by host
), robots as (
    -- A host may have several origins, each with a robots.txt of its own. The best state stands for the host.
    select host, arg_min(state, list_position(['present', 'filler', 'absent', 'unreachable'], state)) as robots,
        max(delay) as delay
    from (from _robots_read qualify row_number() over (partition by url order by run desc, decided_at desc) = 1)
    group by host
), set_aside as (
    select host, min(detail) as set_aside from _set_aside group by host
)
select host, domain, coalesce(requests, 0) as requests, coalesce(pages, 0) as pages, coalesce(errors, 0) as errors,
    coalesce(robots, 'unreachable') as robots, delay, set_aside
from requests full join robots using (host) full join set_aside using (host);

-- The rules about parameters that are in force. `kind` is `fixed`, `minted`, or `unchecked` for a rule that no probe
-- has tested.
create view _parameters with (defer_binding) as
select host, name, path, state as kind from _parameter_rule
qualify row_number() over (partition by host, name, path order by run desc, decided_at desc) = 1 and state <> 'lifted';

create view parameters with (defer_binding) as
select host, name, path from _parameters;

-- Each pair of domains of which the first links to the second. `_domain_of` is Python, so it is given each host once.
create view _votes with (defer_binding) as
with pairs as materialized (
    select distinct domain as voter, _host(origin) as host from (
        select distinct domain, _origin(link.target) as origin
        from (select domain, unnest(links) as link from _fetches where final) where not link.nofollow
    )
)
select distinct voter, domain
from pairs join (select host, _domain_of(host) as domain from (select distinct host from pairs)) using (host)
where voter <> domain;

-- A domain budget depends on the reputations of all domains, so it cannot be stored. Python is asked once for all.
create view domains with (defer_binding) as
with by_host as materialized (
    select _host(url) as host, count(*) filter (reason = 'ok') as pages, count(*) filter (state = 'waiting') as backlog,
        bool_or(depth = 0) as named
    from urls where state <> 'skipped' or reason in ('robots', 'trap') or depth = 0 group by all
), by_domain as materialized (
    select domain, coalesce(votes, 0) as reputation, backlog, pages, named
    from (
        select _domain_of(host) as domain, sum(pages)::bigint as pages, sum(backlog)::bigint as backlog,
            bool_or(named) as named
        from by_host group by all
    )
    left join (select domain, count(*) as votes from _votes group by domain) using (domain)
), budgets as (
    select unnest(_domain_budgets(histogram(reputation)), recursive := true) from by_domain
)
select domain, reputation, if(named, null, budget) as budget, backlog, pages, named
from by_domain join budgets using (reputation);
