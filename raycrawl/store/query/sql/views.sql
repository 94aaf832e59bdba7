-- The views of docs/output.md, over _fetches and _decisions. A name that begins with _ is not public.

create macro _origin(url) as regexp_extract(url, '^[^/]*//[^/]*');
create macro _host(url) as rtrim(trim(regexp_extract(url, '//(\[[^\]]*\]|[^/:]*)', 1), '[]'), '.');

-- The rows that were found to be a wall only after they were written. A decision names each by its URL and its start.
create view _walls with (defer_binding) as
select url, floor(seconds * 1e6)::bigint as started, any_value(detail) as cause from _decisions where kind = 'wall'
group by all having arg_max(reason, decided_at) <> 'cleared';

create view _answers with (defer_binding) as
select * from _fetches f anti join _walls w on w.url = f.url and w.started = epoch_us(f.fetched_at);

create view fetches with (defer_binding) as
select f.* exclude (links, sketch, entries, unsafe_links, assets, overrules, left_out_as, format, predates_sitemaps)
replace (
    final and cause is null as final, concluded and cause is null as concluded, if(cause is null, outcome, 'wall') as outcome, coalesce(cause, error) as error)
from _fetches f left join _walls w on w.url = f.url and w.started = epoch_us(f.fetched_at);

-- Only a better request overrules a page: a later version, or a recrawl that finds it moved or gone.
create macro _overrules(round, outcome, status) as
    outcome = 'ok' or round > 0 and (outcome = 'redirect' or coalesce(status in (404, 410), false));

-- For each URL, the request that finished it. It can have several after a crash, --retry-failed or a recrawl.
create view _finishes with (defer_binding) as
select url, fetch_id, run, fetched_at, if(kind = 'sitemap' and outcome = 'ok', kind, outcome) as outcome, status, error,
    depth, via, outcome in ('ok', 'redirect') as is_good, left_out_as
from _answers
where final
qualify row_number() over (partition by url
    order by _overrules(round, _answers.outcome, status) desc, run desc, fetched_at desc, fetch_id desc) = 1;

-- Few rows, so that removing them from a scan never holds bodies in memory.
create view _superseded with (defer_binding) as
select fetch_id from _fetches where final
except
select fetch_id from _finishes;

create view _current with (defer_binding) as
select * from _fetches anti join _superseded using (fetch_id) where final;

create view _pages with (defer_binding) as
select * from _current where outcome = 'ok' and kind = 'page';

-- The hash of each body's content, less its noise, if another body may share it. Before format 5 this was the digest
-- of the original.
create view _content_keys with (defer_binding) as
select detail as digest, reason as content_key from _decisions where kind = 'duplicate'
qualify row_number() over (partition by detail order by run desc, decided_at desc) = 1;

-- The first page with the same content and the same fields.
create view _originals with (defer_binding) as
select fetch_id, original from (
    select fetch_id, url,
        first(url) over (partition by coalesce(content_key, digest), hash(fields) order by run, fetched_at, url) as original
    from _pages left join _content_keys using (digest) where digest is not null
)
where original <> url;

-- What a host shows for a URL that it does not have, if that is a page.
create view _filler_rows with (defer_binding) as
from _answers
where kind = 'sitemap' and outcome = 'bad_sitemap' and text <> '' and hops = 0 and url = via || '/sitemap.xml';

create view _fillers with (defer_binding) as
select host, arg_max(coalesce(content_key, digest), fetched_at) as filler
from _filler_rows left join _content_keys using (digest) group by host;

create macro _is_soft_404(says_so, url, depth, content, filler) as coalesce(says_so or (
    -- Many a filler is the home page.
    content = filler and depth > 0 and not regexp_full_match(url, '[^/]*//[^/]*/((index|default|home)(\.\w+)?)?')
), false);

-- The noise of each host, as a JSON object of rules by URL pattern.
create view _noise with (defer_binding) as
select host, json_group_object(pattern, rules::json)::varchar as noise from (
    select host, reason as pattern, arg_max(detail, (run, decided_at)) as rules from _decisions where kind = 'noise'
    group by all
)
group by host;

-- A row as web/similarity/edits.py takes it.
create macro _version(row) as {
    'at': epoch(row.fetched_at), 'digest': row.digest,
    'size': if(row.digest is null, coalesce(try_cast(row.headers['content-length'] as bigint), 0), row.bytes),
    'title': row.title, 'text': row.text, 'targets': [link.target for link in row.links], 'url': row.url,
    'body': if(row.text is null, null, row.body), 'content_type': row.headers['content-type'],
    'canonical': row.canonical
};

-- What the visits that found a page unchanged have said. A 304 replaces only the headers that it has (RFC 9111 §3.2).
create view _confirmations with (defer_binding) as
select content_id as fetch_id, max(fetched_at) as confirmed_at,
    arg_max({'noindex': noindex, 'noarchive': noarchive}, fetched_at)
        filter (status <> 304 or headers['x-robots-tag'] is not null) as said
from _fetches where outcome = 'unchanged' group by all;

create view pages with (defer_binding) as
select * exclude (
        links, canonical, soft_404, sketch, entries, unsafe_links, original, content_key, filler, confirmed_at, said,
        assets, method, request_key, concluded, is_error, overrules, left_out_as, format, predates_sitemaps
    ) replace (if(said.noindex, true, noindex) as noindex, if(said.noarchive, true, noarchive) as noarchive),
    original as duplicate_of,
    canonical,
    _is_soft_404(soft_404, url, depth, coalesce(content_key, digest), filler) as soft_404,
    coalesce(confirmed_at, fetched_at) as checked_at
from _pages left join _originals using (fetch_id) left join _content_keys using (digest)
left join _fillers using (host) left join _confirmations using (fetch_id);

-- A content belongs to the host that has the most contents, or else was reached first.
create view mirrors with (defer_binding) as
with held as materialized (
    select host, coalesce(duplicate_of, url) as content, min(fetched_at) as reached
    from pages where digest is not null and not soft_404 group by all
), sizes as (
    select host, count(*) as pages, min(reached) as reached from held group by host
), owners as (
    select content, arg_min(host, (-pages, sizes.reached, host)) as mirror_of
    from held join sizes using (host) group by content
)
select host, mirror_of, pages, count(*) as shared
from held join owners using (content) join sizes using (host)
where mirror_of <> host
group by all
having shared >= 3 and shared >= 0.8 * pages;

create view links with (defer_binding) as
select source, link.target, link.anchor, link.nofollow
from (select url as source, unnest(links) as link from _pages);

create view _entries with (defer_binding) as
select url as sitemap, fetch_id, round, fetched_at, hops, if(depth = 0, _origin(url), via) as speaks_for,
    cash / len(entries) as share, unnest(entries) as entry
from _fetches where kind = 'sitemap';

-- A sitemap is read once for each site that names it.
create macro _site(url) as rtrim(regexp_extract(url, '//(?:www\.)?(\[[^\]]*\]|[^/:]*)', 1), '.');

create view sitemap_urls with (defer_binding) as
select distinct sitemap, entry.url, entry.lastmod, entry.changefreq, entry.priority
from _entries semi join (
    select arg_max(fetch_id, (run, fetched_at)) as fetch_id from _fetches
    where kind = 'sitemap' and entries is not null group by url, _site(if(depth = 0, url, via))
) using (fetch_id)
where not entry.is_sitemap;

create view _request_decisions with (defer_binding) as
select kind, url, 'waiting' as state, null::varchar as reason, null::varchar as detail, depth, via, left_out_as, run,
    decided_at
from _request_queued
union all
select kind, url, 'skipped', reason, detail, depth, via, left_out_as, run, decided_at from _request_refused
union all
select kind, url, 'failed', outcome, error, null, via, left_out_as, run, decided_at from _request_failed;

create view _sitemaps with (defer_binding) as
with reads as (
    select url, if(depth = 0, _origin(url), via) as via, run, fetched_at, outcome, error,
        len(entries) as entries
    from _answers where kind = 'sitemap' and _answers.entries is not null
), names as (
    select url, _site(via) as site, min({'is_foreign': is_foreign, 'hops': hops, 'via': via, 'cash': cash}) as best
    from (
        select url, via, 0 as hops, false as is_foreign, 0.01 as cash from _decisions
        where kind = 'sitemap' and reason = 'named'
        union all select entry.url, speaks_for, hops + 1, entry.is_foreign, share from _entries where entry.is_sitemap
        union all select url, via, 1000, false, 0 from reads
    )
    group by all
), last_reads as (
    select url, _site(via) as site, max({'run': run, 'at': fetched_at, 'outcome': outcome, 'error': error,
        'entries': entries}) as read
    from reads group by all
), verdicts as (
    select url, _site(via) as site, max({'run': run, 'at': decided_at, 'reason': reason, 'detail': detail}) as verdict
    from _decisions where kind = 'sitemap' and reason is distinct from 'named' group by all
)
select url, best.via,
    case
        when read.outcome in ('ok', 'redirect') then 'fetched'
        when read is not null and not coalesce(verdict.run > read.run, false) then 'failed'
        when verdict.reason is not null then 'skipped'
        else 'waiting'
    end as state,
    case when state = 'skipped' then verdict.reason when state <> 'waiting' then read.outcome end as reason,
    case when state = 'skipped' then verdict.detail when state <> 'waiting' then read.error end as detail,
    read.entries, best.hops, best.is_foreign, best.cash
from names left join last_reads using (url, site) left join verdicts using (url, site);

create view sitemaps with (defer_binding) as
select * exclude (hops, is_foreign, cash) from _sitemaps;

-- `kind` is null for a rule from before format 5, which had no checks.
create view _parameters with (defer_binding) as
select host, reason as name, detail as path, via as kind from _decisions where _decisions.kind = 'parameter'
qualify row_number() over (partition by host, reason, detail order by run desc, decided_at desc) = 1
    and via is distinct from 'lifted';

create view parameters with (defer_binding) as
select host, name, path from _parameters;

-- Every way in which a URL has been seen. It got that share of the source's cash; of a link, the order says how much.
create view _sightings with (defer_binding) as
select link.target as url, source as via, link.nofollow,
    depth + (outcome <> 'redirect')::int as depth,
    if(outcome = 'redirect', hops + 1, 0) as hops,
    cash, if(link.nofollow, 0, share) as share, outcome <> 'redirect' as is_link, fetched_at as seen_at,
    false as bare, false as is_foreign, round, coalesce(list_contains(unsafe_links, link.target), false) as is_unsafe,
    false as is_listed
from (
    select url as source, round, unsafe_links, outcome, depth, hops, fetched_at, unnest(links) as link,
        cash, 1 / greatest(len([1 for link in links if not link.nofollow]), 1) as share
    from _fetches where final
)
union all
select url, via, false, depth, 0, 1.0, 1.0, false, null, reason is not distinct from 'bare', false, 0, false, false
from _decisions where kind = 'seed'
union all
select entry.url, sitemap, false, 1, 0, share, 1.0, false, null, false, entry.is_foreign, round, false, true
from _entries where not entry.is_sitemap;

-- The URLs that are not waiting. A later decision overrules an earlier one, and a failure, but no good fetch
-- other than a redirect that led back to itself.
create view _settled with (defer_binding) as
with verdicts as (
    select * from _decisions where kind in ('skip', 'queue')
    qualify row_number() over (partition by url order by run desc, decided_at desc) = 1
), joined as (
    select url, f, v, f.url is not null and (
        f.is_good and (f.outcome = 'ok' or v.reason is distinct from 'redirect_circle')
        or v.url is null or (f.run, f.fetched_at) > (v.run, v.decided_at)) as is_finished
    from _finishes f full join verdicts v using (url)
)
select url,
    case when not is_finished then 'skipped' when f.is_good then 'fetched' else 'failed' end as state,
    if(is_finished, f.outcome, v.reason) as reason,
    if(is_finished, f.error, v.detail) as detail,
    if(is_finished, f.depth, v.depth) as depth,
    if(is_finished, f.via, v.via) as via,
    if(is_finished, f.status, null) as status,
    if(is_finished, f.left_out_as, v.left_out_as) as left_out_as
from joined
where is_finished or v.kind = 'skip';

create view skipped with (defer_binding) as
select url, reason, detail, depth, via from _settled where state = 'skipped';

create view frontier with (defer_binding) as
select url, min(depth) as depth, first(via order by nofollow, depth, via nulls first) as via
from _sightings anti join _settled using (url)
group by url;

create view urls with (defer_binding) as
select url, state, reason, detail, depth, via from _settled
union all
select url, 'waiting', null, null, depth, via from frontier;

create macro _is_gone(error) as coalesce(error in ('HTTP 404', 'HTTP 410'), false);

-- Why a URL keeps the crawl from being complete, or null if it does not. It does not if the user's own scope or
-- robots.txt refused it, if it is a checked copy of a stored page, or if there is no such page.
create macro _left_out_as(state, reason, detail) as case
    when state = 'failed' and not _is_gone(detail) then if(reason = 'too_large', reason, 'failed')
    when state <> 'skipped' then null
    when reason in ('out_of_scope', 'excluded', 'not_included', 'filtered', 'blocked', 'robots', 'no_https', 'www_only')
        then null
    when reason = 'ignored_parameter' and starts_with(detail, 'a checked copy') then null
    else reason
end;

-- A sitemap that was not read may list pages that nothing links to. One that is not there lists none.
create view _sitemaps_left_out with (defer_binding) as
select count(*) as urls from _sitemaps
where state = 'skipped' and reason = 'trap'
    or state = 'failed' and reason not in ('bad_sitemap', 'bad_redirect', 'redirect_loop')
        and not regexp_full_match(detail, 'HTTP 4(0[^8]|1.)');

-- The origins that the latest run gave up on, unless they answered again afterwards.
create view _set_aside with (defer_binding) as
select d.url, d.host, d.reason, d.detail
from _decisions d anti join (select url, run, fetched_at from _fetches where final or outcome = 'unchanged') f
    on _origin(f.url) || '/' = d.url and f.run = d.run and f.fetched_at > d.decided_at
where d.kind = 'set_aside' and d.run = (select max(run) from _decisions)
qualify row_number() over (partition by d.url order by d.decided_at desc) = 1;

create view hosts with (defer_binding) as
with requests as (
    select host, any_value(domain) as domain, count(*) as requests,
        count(*) filter (final and outcome = 'ok' and kind = 'page' and fetch_id not in (from _superseded)) as pages,
        count(*) filter (outcome not in ('ok', 'unchanged', 'redirect', 'interrupted')
            and (kind = 'page' or status is null or status >= 500 or status = 429)) as errors
    from _fetches group by host
), robots as (
    select host, arg_min(reason, list_position(['present', 'filler', 'absent', 'unreachable'], reason)) as robots,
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

-- _domain_of is a Python function, so it is given each host once.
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

-- The budget is that of schedule/priority/domain_budgets.py.
create view domains with (defer_binding) as
with by_host as materialized (
    select _host(url) as host, count(*) filter (reason = 'ok') as pages, count(*) filter (state = 'waiting') as backlog,
        bool_or(depth = 0) as named
    from urls where state <> 'skipped' or reason in ('robots', 'trap') or depth = 0 group by all
), by_domain as (
    select _domain_of(host) as domain, sum(pages)::bigint as pages, sum(backlog)::bigint as backlog,
        bool_or(named) as named
    from by_host group by all
)
select domain, coalesce(votes, 0) as reputation,
    if(named, null, greatest(10, least(2 * coalesce(votes, 0), round(10 * pow(
        least(count(*) over (), 10000) / count(*) over (order by coalesce(votes, 0) desc), 0.75))::int))) as budget,
    backlog, pages, named
from by_domain left join (select domain, count(*) as votes from _votes group by domain) using (domain);

create view _pauses with (defer_binding) as
select decided_at as since, lead(decided_at, 1, now()) over (order by decided_at) as until
from _decisions where kind = 'order' and reason in ('pause', 'resume')
qualify reason = 'pause';

create macro _seconds_paused(began, ended) as
    (select coalesce(sum(epoch(least(until, ended) - greatest(since, began))), 0) from _pauses
        where since < ended and until > began);
