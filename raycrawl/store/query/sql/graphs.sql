-- The link graph, at the levels of pages, hosts, domains and TLDs.
-- Links are read once, into `_outlinks`. Every other view works on their fingerprints, which take far less memory.

-- This gives the same result as `_origin`, and is quicker.
create macro _head(url) as split_part(url, '/', 1) || '//' || split_part(url, '/', 3);

-- The URLs that were finished more than once, and when that first happened.
create view _revised with (defer_binding) as
select url, min(run) as first_run, min(fetched_at) as first_at from _fetches semi join _superseded using (fetch_id)
group by url;

-- The requests that can have links. `step` is the number of pages that the crawl had once the request was done, and is
-- the clock of the coverage figures. All versions of a page have the step of its first version.
create view _steps with (defer_binding) as
select fetch_id, _fingerprint(url) as url, coalesce(first_run, run) as run, coalesce(first_at, fetched_at) as asked_at,
    final and superseded.fetch_id is null as is_current, final and not is_current as is_superseded,
    is_current and kind = 'page' and outcome = 'ok' as is_page,
    (sum(is_page::int) over (order by asked_at, not is_page and first_at is not null, fetch_id))::int as step
from _fetches left join _superseded superseded using (fetch_id) left join _revised using (url)
where final or kind = 'sitemap';

-- A link counts once, however many versions of its page have it. So an old version keeps only the links that the
-- current version has lost.
create view _lost_links with (defer_binding) as
select fetch_id, list(target) as lost from (
    select max(fetch_id) as fetch_id, target from (
        select fetch_id, url, unnest(links).target as target, fetch_id in (from _superseded) as is_old
        from _fetches semi join _revised using (url) where final
    )
    group by url, target having bool_and(is_old)
)
group by fetch_id;

-- Every source of URLs: a page, a redirect, a sitemap or a seed. Seeds are at step -1, before any request.
-- `here` has the fingerprints of the URLs on the source's own origin, and `away` has the others with their origins.
create view _outlinks with (defer_binding) as
with sources as (
    select step, url, _head(url) || '/' as origin, is_current and kind = 'page' as is_node, is_page,
        if(kind = 'sitemap', 'sitemaps', if(outcome = 'redirect', 'redirects', 'pages')) as source,
        depth = 0 and outcome = 'redirect' as sets_scope, if(is_superseded, null, links_found) as links_found,
        if(is_superseded, null, links_invalid) as links_invalid,
        case
            when kind = 'sitemap' then [entry.url for entry in entries if not entry.is_sitemap]
            when is_superseded then lost
            else [link.target for link in links]
        end as targets
    from _fetches join (select * exclude (url) from _steps left join _lost_links using (fetch_id)) using (fetch_id)
    union all
    select distinct -1, null, '/', false, false, 'seeds', true, null, null, [url] from _seed_added
)
select step, _fingerprint(url) as url, _fingerprint(origin[:-2]) as origin, is_node, is_page, source, sets_scope,
    source in ('seeds', 'sitemaps') as is_list, links_found, links_invalid, coalesce(len(targets), 0) as links,
    [_fingerprint(target) for target in targets if starts_with(target, sources.origin)] as here,
    [{'url': _fingerprint(target), 'origin': _head(target)} for target in targets
        if not starts_with(target, sources.origin)] as away
from sources;

-- Each link that leaves its source's origin.
create view _departures with (defer_binding) as
select step, origin as source, link.url, _fingerprint(link.origin) as origin, is_node, is_page, is_list, sets_scope
from (select * exclude (here, away), unnest(away) as link from _outlinks);

-- Each link, with the fingerprints of its target and of the target's origin.
create view _arrivals with (defer_binding) as
select step, unnest(here) as url, origin, is_page, is_list from _outlinks
union all
select step, url, origin, is_page, is_list from _departures;

-- Each origin that was seen, by its fingerprint. `_domain_of` is a Python function, so it is given each origin once.
create view _origins with (defer_binding) as
select _fingerprint(name) as origin, name, _host(name) as host, _domain_of(host) as domain,
    if(regexp_matches(host, ':|^[\d.]+$'), null, split_part(host, '.', -1)) as tld
from (
    select link.origin as name from (select unnest(away) as link from _outlinks)
    union select _head(url) from _settled
    union select _head(url) from _fetches where kind = 'sitemap'
);

create view page_graph with (defer_binding) as
select source, link.target from (select url as source, unnest(links) as link from _current where kind = 'page')
where source <> link.target;

create view _origin_links with (defer_binding) as
select source, origin as target, count(*) as links from _departures where is_node group by all;

create view _origin_graph with (defer_binding) as
select a.host as a_host, b.host as b_host, a.domain as a_domain, b.domain as b_domain,
    a.tld as a_tld, b.tld as b_tld, links
from _origin_links join _origins a on a.origin = source join _origins b on b.origin = target;

create view host_graph with (defer_binding) as
select a_host as source, b_host as target, sum(links)::bigint as links
from _origin_graph where source <> target group by all;

create view domain_graph with (defer_binding) as
select a_domain as source, b_domain as target, sum(links)::bigint as links
from _origin_graph where source <> target group by all;

create view tld_graph with (defer_binding) as
select a_tld as source, b_tld as target, sum(links)::bigint as links
from _origin_graph where source <> target group by all;

create view graph_nodes with (defer_binding) as
select 'page' as level, url as node from urls
union all
select distinct level, node from (unpivot (select host, domain, tld from _origins) on host, domain, tld
    into name level value node);
