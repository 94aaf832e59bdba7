-- Link checks, and the references that are broken.

create view _link_checks with (defer_binding) as
select * exclude (kind) from _background_requests where kind = 'link_check';

create view link_checks with (defer_binding) as
select url, state, reason, detail, status, via from _link_checks;

-- The URLs that lead nowhere: they failed, or their redirects end in a failure or never end. A chain of redirects may
-- mix pages and checks. Redirects that go in a circle have no `ends_at`, unless one of their requests failed for that.
create view _broken_targets with (defer_binding) as
with recursive settled as materialized (
    from _settled where state <> 'skipped' or reason = 'too_many_redirects'
), checks as materialized (
    -- If the URL is also one of the crawl's pages, the page's own row answers for it.
    from _link_checks anti join (from settled where state <> 'skipped') using (url)
), redirects as materialized (
    select url, links[1].target as target
    from _current semi join (from settled where state = 'fetched') using (url)
    where kind = 'page' and outcome = 'redirect' and len(links) > 0
        -- The redirects may have left the scope to get a cookie, and have led back to the page with it.
        and url not in (select url from _link_checks where reason = 'ok' and hops > 0)
    union all
    select url, location from checks where location is not null
), chains(url, ends_at, hops) as (
    select distinct target, target, 0 from redirects where target not in (select url from redirects)
    union all
    select redirects.url, ends_at, hops + 1 from redirects join chains on chains.url = target
), on_dead_domains as (
    -- These pages stay waiting, in case their host's name comes back. Until then a link to one of them is broken.
    select distinct seen.url, 'failed' as state, dead.reason, dead.detail
    from (select url from _sightings) seen join (from _set_aside where reason = 'dns_not_found') dead
        on dead.url = _origin(seen.url) || '/'
    anti join _settled done on done.url = seen.url
), failures as materialized (
    select url, detail as error, status, reason, state = 'failed' as is_failed, is_waiting from (
        select url, state, reason, detail, status, false as is_waiting from settled
        union all select url, state, reason, detail, status, false from checks
        union all select url, state, reason, detail, null, true from on_dead_domains
    )
    -- These four outcomes come from our own limits or faults, so they do not show that the link is broken.
    where state = 'failed' and reason not in ('too_large', 'too_complex', 'internal_error', 'plugin_error')
        or reason = 'too_many_redirects'
    qualify row_number() over (partition by url order by is_failed desc) = 1
), ends as (
    select url, url as ends_at, error, status, reason, is_waiting from failures where is_failed
    union all
    -- The crawl follows ten redirects. A link into the middle of a longer chain may reach a page within that limit.
    select chains.url, ends_at, error, status, reason, is_waiting
    from chains join failures on failures.url = ends_at
    where hops > if(is_failed, 0, 10)
    union all
    select url, null, 'redirects in a circle', null, 'redirect_loop', false from redirects anti join chains using (url)
)
select url, ends_at, error, coalesce(ends_at, url) as final_url, status, reason, is_waiting from ends;

-- A URL that a page both links to and embeds has one row, as a link.
create view broken_links with (defer_binding) as
select source, anchor, target, ends_at, error, final_url, status, reason, kind
from (
    select source, anchor, target, 'link' as kind from links
    union all
    select source, null, asset.target, asset.kind from (select url as source, unnest(assets) as asset from _pages)
)
join _broken_targets on url = target
qualify row_number() over (partition by source, target order by kind <> 'link') = 1;
