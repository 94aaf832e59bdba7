-- The views that facts.py reads. Each result is small.

-- This groups the URLs that gave no page by their cause. `fate` is `failed`, `left_out` for any other URL that keeps
-- the crawl from being complete, or `skipped`. The examples are the shortest of the URLs nearest to a seed.
create view _lost_urls with (defer_binding) as
select
    case when state = 'failed' then 'failed' when left_out_as is not null then 'left_out' else 'skipped' end as fate,
    if(state = 'failed', reason, coalesce(left_out_as, reason)) as cause,
    if(reason = 'http_error', status, null) as http_status,
    count(*) as count, arg_min({'name': url, 'detail': detail}, (coalesce(depth, 0), length(url), url), 3) as examples
from _settled
-- For these two reasons, another spelling of the same seed was tried in the URL's place.
where (state <> 'fetched' or left_out_as is not null) and reason not in ('no_https', 'www_only')
group by fate, cause, http_status order by count desc, cause, http_status;

-- This groups the origins that were set aside while pages or sitemaps were waiting on them, or while a recrawl was to
-- revisit their pages. The examples are the origins with the most URLs.
create view _lost_origins with (defer_binding) as
select fault as cause, null as http_status, count(*) as count,
    arg_min({'name': name, 'detail': detail}, (-urls, name), 3) as examples
from (
    select origin, count(*) as urls from (
        select origin from _nodes where url_state = 'unreachable'
        union all select _fingerprint(_head(url)) from _sitemaps where state = 'waiting'
        union all select origin from _verdicts where is_page and _runs_when_opened() in (select run from _rounds)
    ) group by origin
)
join _scoped_origins using (origin) join _origins using (origin) where fault is not null
group by fault order by sum(urls) desc, cause;

-- These pages keep an older version, because their last request in the latest round of recrawling failed.
create view _failed_revisits with (defer_binding) as
select 'revisit' as cause, null as http_status, count(*) as count,
    arg_min({'name': url, 'detail': last.error}, (length(url), url), 3) as examples
from (
    select url, arg_max({'is_error': is_error, 'error': error}, fetched_at) as last from _fetches
    where kind = 'page' and round = (select max(round) from _rounds) group by url
)
semi join (from _settled where state = 'fetched') using (url) where last.is_error having count > 0;

create view _failed_checks with (defer_binding) as
select 'link_check' as cause, null as http_status, count(*) as count,
    arg_min({'name': url, 'detail': detail}, (length(url), url), 3) as examples
from _link_checks where state = 'failed' having count > 0;

create view _pages_with_errors with (defer_binding) as
select 'plugin_error' as cause, null as http_status, count(*) as count,
    arg_min({'name': url, 'detail': plugin_error}, (length(url), url), 3) as examples
from _pages where plugin_error is not null having count > 0;

-- This is one row. `crawl_ending` is that of the latest run that was no recrawl, since a limit that stopped that run
-- still holds after a recrawl.
create view _standing with (defer_binding) as
select (select any_value(ending) from _run_ended where run = _runs_when_opened()) as ending,
    (select arg_max(ending, run) from _run_ended anti join _rounds using (run)) as crawl_ending,
    (select any_value({'mode': mode, 'budget': budget}) from _rounds where run = _runs_when_opened()) as recrawl,
    (select coalesce(sum(seconds), 0) from _run_ended anti join _rounds using (run)) as seconds,
    (select coalesce(sum(wire_bytes), 0)::bigint from _fetches where round = 0) as bytes,
    (select count(*) from host_coverage where pages > 0) as hosts,
    (select sitemaps_waiting from _url_counts) as sitemaps_waiting,
    (select count(*) from _link_checks where state = 'waiting') as checks_waiting;
