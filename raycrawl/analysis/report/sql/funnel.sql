-- The views that funnel.py reads. Each URL is lost at one step of the funnel for one cause, or passes all the steps.
-- docs/report.md lists the steps and the causes.

-- This counts the links from each source: all that were found, the invalid ones, and the distinct valid ones.
-- In a running crawl a URL can be settled before the page that led to it is written. Such a URL counts as `unwritten`.
create view _link_counts with (defer_binding) as
select source, sum(coalesce(links_found, links))::bigint as found, sum(coalesce(links_invalid, 0))::bigint as invalid,
    sum(links)::bigint as links
from _outlinks group by source
union all
select 'unwritten', count(*), 0, count(*) from _nodes where is_unsighted;

-- The funnel has its own names for failures, and divides some outcomes more finely.
create macro _cause(outcome, status, error, is_chunked) as case
    when outcome = 'http_error' then 'http_' || status // 100 || 'xx'
    when outcome = 'connect_error' then 'connect'
    when outcome = 'tls_error' then 'tls'
    when outcome = 'timeout' then 'stall'
    when outcome = 'too_large' then 'endless_body'
    when outcome = 'incomplete' and is_chunked then 'bad_chunks'
    when outcome = 'bad_response' and regexp_matches(error, '^no status line|^Invalid status line')
        then 'bad_status_line'
    when outcome = 'bad_response' and regexp_matches(error, '^the headers are over|^Too (many|large) response headers')
        then 'oversized_headers'
    else outcome
end;

-- This gives the step at which a cause loses a URL. It is null for the causes of the steps `admitted` and `response`.
create macro _step_of(cause) as case
    when cause in ('waiting', 'interrupted') then 'tried'
    when cause in ('dns_not_found', 'dns_error', 'private_address') then 'dns'
    when cause in ('robots', 'robots_unreachable', 'crawl_delay') then 'robots'
    when cause in ('connect', 'tls', 'no_https') then 'connected'
    when cause in ('redirect', 'bad_redirect', 'redirect_loop') or cause like 'http_%' then 'ok'
    when cause in ('not_html', 'too_complex', 'sitemap', 'bad_sitemap') then 'html'
end;

-- This counts the URLs by the step and the cause of their loss. Both are null for the URLs that passed every step.
-- The parts of `causes` are the skipped URLs, the fetched or failed ones, those of a list that failed with their host,
-- and the others.
create view _fates with (defer_binding) as
with chunked as (
    select fetch_id from _fetches where outcome = 'incomplete' and headers['transfer-encoding'] ilike '%chunked%'
), causes as (
    select 'admitted' as default_step, reason as cause from _settled where state = 'skipped'
    union all
    select 'response', case
        when outcome <> 'ok' then _cause(outcome, status, finishes.error, fetch_id in (from chunked))
        when is_html is not true then 'not_html' end
    from (select url from _settled where state <> 'skipped') join _finishes finishes using (url)
    left join _is_html using (fetch_id)
    union all
    select 'response', if(starts_with(detail, 'robots.txt: '), 'robots_unreachable', _cause(reason, 0, '', false))
    from _settled anti join _finishes using (url) where state = 'failed' and reason <> 'answer_lost'
    union all
    select if(is_unfollowed, 'admitted', 'tried'), case
        when is_unfollowed then 'out_of_scope'
        when fault is null then 'waiting'
        when starts_with(detail, 'robots.txt: ') then 'robots_unreachable'
        when fault in ('connect_error', 'tls_error', 'dns_error', 'dns_not_found') then _cause(fault, 0, '', false)
        else 'host_set_aside' end
    from (select *, url_state = 'out' and not _judges_links() as is_unfollowed from _nodes)
    join _scoped_origins using (origin) where not is_settled
)
select if(cause is null, null, coalesce(_step_of(cause), default_step)) as step, cause, sum(urls)::bigint as urls
from (select default_step, cause, count(*) as urls from causes group by all)
group by all order by urls desc, cause;
