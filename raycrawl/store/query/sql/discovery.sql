-- When each URL, host and domain was first seen, and how much of each host is done: docs/coverage.md.
-- The estimates count the URLs that were seen just once or twice. A URL in a seed list or a sitemap was not found by
-- chance, so it never counts among those.

create type _url_state as enum ('out', 'waiting', 'unreachable', 'limited', 'refused', 'finished');

-- Each origin, with why it was set aside and whether it is in scope. A running crawl stores a link before it stores the
-- link's refusal, so stored decisions alone cannot say that. Python's own scope is asked, one domain at a time.
create view _scoped_origins with (defer_binding) as
with marked as materialized (
    select *, origin in (select origin from _departures where sets_scope) as is_seed from _origins
), in_scope as (
    select unnest(_origins_in_scope(_scope_settings(), list(name), coalesce(list(name) filter (is_seed), []))) as name
    from marked group by domain
)
select origin, host, domain, set_aside.reason as fault, set_aside.detail, name in (from in_scope) as is_in_scope
from marked left join (select url, reason, detail from _set_aside) set_aside on set_aside.url = name || '/';

-- Each URL that is not waiting, by its fingerprint, with its state and the step at which it was finished.
create view _verdicts with (defer_binding) as
select _fingerprint(settled.url) as url, _fingerprint(_head(settled.url)) as origin, step as finished_at,
    state = 'fetched' and reason = 'ok' as is_page, state = 'failed' as is_failed,
    left_out_as is not null as is_left_out,
    case
        when state <> 'skipped' then 'finished'
        when reason in ('out_of_scope', 'excluded', 'not_included', 'filtered', 'blocked') then 'out'
        when reason in ('max_depth', 'max_pages_per_host') then 'limited'
        else 'refused'
    end::_url_state as url_state
from _settled settled left join (from _steps where is_current) steps
    on steps.url = _fingerprint(settled.url) and state <> 'skipped';

-- `Snapshot` reads the URLs of a large crawl a part at a time, to bound its memory. It sets these variables.
create macro _is_in_part(url) as
    (url & coalesce(getvariable('_parts') - 1, 0)::ubigint) = coalesce(getvariable('_part'), 0)::ubigint;

-- The fingerprints of the URLs that only the pages of a list name. Nothing is ever decided about them.
create view _unfollowed with (defer_binding) as
select url from _arrivals where not _judges_links() and _is_in_part(url)
except select _fingerprint(url) from _sightings where not _judges_links();

-- Each URL, with the step at which it was first seen, how often it was seen (up to 3), and its state. `linked_at`
-- is the step of the first link or redirect to it.
create view _nodes with (defer_binding) as
select url, origin, coalesce(least(turn // 2 - 1, finished_at), (select max(step) from _steps), 0) as seen_at,
    finished_at, turn % 2 = 0 as is_from_page,
    verdicts.url_state is not null as is_settled, is_listed is null as is_unsighted, is_listed, linked_at,
    if(is_listed or not _judges_links(), 3, least(coalesce(sightings, 1), 3))::utinyint as sightings,
    coalesce(url_state,
        case
            when not is_in_scope or url in (from _unfollowed) then 'out'
            when fault is null then 'waiting'
            else 'unreachable'
        end::_url_state
    ) as url_state
from (
    -- `turn` orders the sightings. It is even for a page, which comes before the other requests of its step.
    select url, origin, min(2 * (step + 1) + if(is_page, 0, 1)) as turn, count(*) as sightings,
        bool_or(is_list) as is_listed, min(step) filter (not is_list) as linked_at
    from _arrivals where _is_in_part(url) group by all
)
full join (from _verdicts where _is_in_part(url)) verdicts using (url, origin)
join (select origin, is_in_scope, fault from _scoped_origins) using (origin);

-- The steps at which a URL was seen for the first, second and third time. A crawl with over two million links has only
-- a sample of its URLs here, and each stands for `weight` URLs.
create view _url_returns with (defer_binding) as
with sampling as (
    select 1 + sum(links)::bigint // 2000000 as weight, (18446744073709551615 // weight)::ubigint as most from _outlinks
)
select steps[1] as first, least(steps[2], listed) as second, least(steps[3], listed) as third,
    (select weight from sampling) as weight
from (
    select url, min(step, 3) as steps, min(step) filter (is_list) as listed
    from _arrivals where url <= (select most from sampling) group by url
)
semi join (from _nodes where url_state <> 'out' and url <= (select most from sampling)) using (url);

-- The same three steps for each host. A host is seen again when a page elsewhere links to it. 2147483647 means never.
create view _host_returns with (defer_binding) as
with by_origin as (
    select origin, min(step, 3) as steps, min(step) filter (is_list) as listed from _departures group by origin
), by_host as (
    select host, any_value(domain) as domain, min(first) as first, list_sort(flatten(list(steps))) as steps,
        min(listed) as listed
    from (select origin, min(seen_at) as first from _nodes where url_state <> 'out' group by origin)
    join _origins using (origin) left join by_origin using (origin)
    group by host
)
select domain, first, greatest(first, least(steps[2], listed, 2147483647)) as second,
    greatest(first, least(steps[3], listed, 2147483647)) as third
from by_host;

create view _returns with (defer_binding) as
select 'urls' as level, * from _url_returns
union all
select 'hosts', first, second, third, 1 from _host_returns
union all
select 'domains', steps[1], steps[2], steps[3], 1
from (select list_sort(list(first) || list(second) || list(third)) as steps from _host_returns group by domain);

-- How many URLs, hosts and domains were seen for the first time at each step.
create view _firsts with (defer_binding) as
select 'urls' as level, seen_at as step, count(*) as new from _nodes where url_state <> 'out' group by all
union all
select level, first, count(*) from _returns where level <> 'urls' group by all;

-- Bin 0 holds the seeds. The others have about a hundredth of the links each.
create view discovery with (defer_binding) as
with stream as (
    select step, if(step < 0, 0, sum(links))::bigint as links from _outlinks group by step
), binned as materialized (
    select step, links, sum(links) over (order by step) / greatest(sum(links) over (), 1) as z,
        if(step < 0, 0, greatest(1, ceil(100 * z)))::int as bin
    from stream
), bins as (
    select bin, max(z) as z, greatest(max(step), 0) as pages, sum(links)::bigint as links from binned group by bin
), found as (
    select level, bin, sum(new) as new from _firsts join binned using (step) group by all
)
select level, bin, z, pages, links, coalesce(found.new, 0)::bigint as new,
    coalesce(found.new, 0) / nullif(links, 0) as p,
    (sum(coalesce(found.new, 0)) over (partition by level order by bin))::bigint as seen
from bins cross join (values ('urls'), ('hosts'), ('domains')) levels(level) left join found using (level, bin);

-- `unseen` comes from the host's sitemaps if they are a fair second sample, by capture and recapture. In the latest
-- half of the host's crawl, links reached `listed` URLs of the sitemaps and `unlisted` others for the first time. So
-- for each of the `unlinked` URLs that only a sitemap names, `unlisted / listed` others are still to be found. The
-- sample is fair if the listed share has held up, as it does not where a sitemap lists only the most prominent pages.
-- For other hosts `unseen` is the Chao1 estimate.
-- Both have two upper limits. The first is what the waiting URLs would bring at the host's recent yield. The second is
-- ten for each URL that is left, since Chao1 means nothing for a site that is a tree, where no URL is seen twice.
create view _host_figures with (defer_binding) as
with middles as (
    select origin, avg(finished_at) as middle, count_if(is_page) as pages, count_if(is_failed) as failed,
        count_if(is_left_out) as left_out, count_if(url_state = 'finished' and not is_left_out) as settled
    from _verdicts group by origin
), by_origin as (
    select origin, count(*) as seen, count_if(url_state = 'finished') as finished,
        any_value(pages) as pages, any_value(failed) as failed, any_value(left_out) as left_out,
        any_value(settled) as settled,
        count_if(url_state in ('waiting', 'unreachable')) as waiting, count_if(url_state = 'limited') as limited,
        count_if(url_state = 'refused') as refused,
        count_if(sightings = 1 and url_state <> 'refused') as once,
        count_if(sightings = 2 and url_state <> 'refused') as twice,
        count_if(seen_at > middle and url_state in ('finished', 'waiting')) as lately_found,
        count_if(finished_at > middle) as lately_finished,
        count_if(is_listed and linked_at > middle) as listed,
        count_if(not is_listed and linked_at > middle) as unlisted,
        count_if(is_listed and linked_at is null) as unlinked,
        count(linked_at) as linked, count(linked_at) filter (is_listed) as linked_and_listed
    from _nodes left join middles using (origin) where url_state <> 'out' group by origin
), by_host as (
    select host, coalesce(sum(columns(by_origin.* exclude origin)), 0)::bigint as "\0"
    from by_origin join _origins using (origin) group by host
)
select host, seen, pages, finished, failed, waiting, limited, refused, listed, unlisted, unlinked,
    listed >= 20 and listed / (listed + unlisted) >= greatest(0.1, 0.7 * linked_and_listed / linked) as is_sampled,
    round(least(
        if(is_sampled, unlinked * unlisted / listed, once * (once - 1) / (2 * twice + 2)), 10 * (waiting + limited),
        if(lately_found < lately_finished and limited = 0,
            waiting * lately_found / (lately_finished - lately_found), null)
    ))::bigint as unseen,
    settled / nullif(settled + left_out + waiting + unseen, 0) as completeness, left_out
from by_host;

create view host_coverage with (defer_binding) as
select * exclude (listed, unlisted, unlinked, is_sampled) from _host_figures;
