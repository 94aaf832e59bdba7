-- The views that report.py reads, other than those of the funnel and of coverage. Each result is small.

-- `pages` is costly, and both the views below and `mirrors` read it. So it is replaced by a table of the columns they
-- need.
create table _report_pages as
select url, title, host, domain, tld, depth, fetched_at, digest, _extracted_hash(fields, items) as fields_hash,
    duplicate_of, soft_404, needs_rendering
from pages;
create or replace view pages as from _report_pages;

-- A page's link to itself is no edge.
create view _graph_sizes with (defer_binding) as
from (select 'page' as level, (select count(*) from _nodes) as nodes,
    (select coalesce(sum(links - if(list_contains(here, url), 1, 0)), 0)::bigint from _outlinks where is_node) as edges
union all select 'host', (select count(distinct host) from _origins), (select count(*) from host_graph)
union all select 'domain', (select count(distinct domain) from _origins), (select count(*) from domain_graph)
union all select 'tld', (select count(distinct tld) from _origins), (select count(*) from tld_graph))
order by list_position(['page', 'host', 'domain', 'tld'], level);

create view _depths with (defer_binding) as
select depth, count(*) as pages from pages group by depth order by depth;

-- Link checks do not count in the figures about crawling, so that crawls with and without them can be compared.
-- Assets count as requests and bytes, but a host that gave only assets was not crawled.

create table _asset_only_hosts as
select host from _fetches where kind = 'asset'
union select _host(url) from refused_assets
except select host from host_coverage
except select host from _fetches where kind in ('page', 'sitemap');

create view _checked_only_hosts with (defer_binding) as
select _host(url) as host from link_checks
except from _asset_only_hosts
except select host from host_coverage
except select host from _fetches where kind in ('page', 'sitemap');

-- `is_for_check` is true for a check, and for a request that only prepares checks, such as one for robots.txt.
-- A robots.txt that redirects belongs to the origin in its `via`.
create view _attempts with (defer_binding) as
select *, kind = 'link_check' or served in (from _checked_only_hosts) as is_for_check,
    served in (from _asset_only_hosts) as is_for_assets
from (select *, if(kind = 'robots', _host(coalesce(via, url)), host) as served from _fetches);

create macro _is_unconnected(outcome) as outcome in ('dns_not_found', 'dns_error', 'connect_error', 'tls_error');

-- Time and throughput

-- These are the requests that reached a server. `began` and `ended` are Unix time.
create view _all_requests with (defer_binding) as
select host, ip, run, epoch(fetched_at) as began, epoch(fetched_at) + duration_ms / 1000 as ended,
    wire_bytes as bytes, kind = 'page' and outcome in ('ok', 'unchanged') as is_page,
    kind = 'page' and is_error as is_page_error, is_for_check, is_for_assets
from _attempts where not _is_unconnected(outcome);

create view _requests with (defer_binding) as
from _all_requests where not is_for_check;

-- This puts the runs end to end, without the time between them. `before` is the length of all earlier runs.
create view _runs with (defer_binding) as
select run, min(began) as start, max(ended) - min(began) as seconds,
    sum(seconds) over (order by run) - seconds as before
from _requests group by run;

create view _effort with (defer_binding) as
select count(*) as requests, coalesce(sum(bytes), 0)::bigint as bytes,
    count(distinct host) filter (not is_for_assets) as hosts, count(distinct run) as runs, (
        select coalesce(sum(seconds - _seconds_paused(to_timestamp(start), to_timestamp(start + seconds))), 0)
        from _runs
    ) as seconds,
    to_timestamp(min(began)) as began, to_timestamp(max(ended)) as ended,
    (select count(*) from _fetches where round > 0 and kind = 'page' and outcome = 'unchanged')
        + (select count(*) from _superseded) as revisits,
    (select max(most_nodes) from _run_ended) as machines
from _requests;

-- The time of all runs is cut into at most 100 bins of one width, and `seconds` is the end of each bin.
create view _throughput with (defer_binding) as
with scale as (
    select least(ceil(sum(seconds)), 100)::int as bins, sum(seconds) / bins as width from _runs
    having sum(seconds) > 0
), counts as (
    select least(floor((before + ended - start) / width), bins - 1)::int as bin, count_if(is_page) as pages,
        count_if(is_page_error) as errors, sum(bytes) as bytes
    from _requests join _runs using (run), scale group by bin
)
select (bin + 1) * width as seconds, coalesce(pages, 0) / width as pages_per_second,
    coalesce(errors, 0) / width as errors_per_second, coalesce(bytes, 0) / width as bytes_per_second
from (select unnest(range(bins)) as bin, width from scale) left join counts using (bin) order by bin;

-- Politeness

-- A host's gap is from the end of one request to the start of the next. An address's gap is from start to start.
-- Link checks count here, since politeness applies to every request.
create view _gaps with (defer_binding) as
select 'host' as kind, host as name, began - lag(ended) over (partition by host order by began) as gap
from _all_requests
qualify gap is not null
union all
select 'address', ip, began - lag(began) over (partition by ip order by began) as gap
from _all_requests where ip is not null
qualify gap is not null;

create view _gap_figures with (defer_binding) as
select kind, count(*) as gaps, min(gap) as least, approx_quantile(gap, 0.5) as median,
    count(*) filter (gap < -0.001) as overlaps
from _gaps group by kind;

-- There are eight bins for each factor of ten. The bin at 0.1 ms also holds every shorter gap.
create view _gap_bins with (defer_binding) as
select kind, pow(10, floor(8 * log10(greatest(gap, 0.0001))) / 8) as seconds, count(*) as gaps from _gaps
group by all order by all;

create view _closest_hosts with (defer_binding) as
select name as host, gaps, least, mean, delay
from (select name, count(*) as gaps, min(gap) as least, avg(gap) as mean from _gaps where kind = 'host' group by name)
left join hosts on host = name order by least, name limit 10;

-- Servers

-- A host that resolved at any time counts as resolved. `max` chooses that answer, since it sorts after the others.
create view _dns_outcomes with (defer_binding) as
with answers as (
    select host, if(outcome in ('dns_not_found', 'dns_error'), outcome, 'resolved') as answer
    from _attempts where not is_for_check and not is_for_assets
    union all select host, reason from _set_aside where reason in ('dns_not_found', 'dns_error')
    union all select _host(url), reason from _settled where reason = 'private_address'
)
select answer, count(*) as hosts from (select max(answer) as answer from answers group by host)
group by all order by hosts desc, answer;

create view _robots_states with (defer_binding) as
select robots, count(*) as hosts from hosts
anti join _checked_only_hosts using (host) anti join _asset_only_hosts using (host)
group by all order by hosts desc, robots;

-- Content

create view _duplicate_counts with (defer_binding) as
select count(digest) - count(distinct (digest, fields_hash)) filter (digest is not null) as exact,
    count(duplicate_of) - exact as near, count(*) filter (soft_404) as soft_404
from pages where not needs_rendering;

create view _most_copied with (defer_binding) as
select url, title, copies
from (select duplicate_of as url, count(*) as copies from pages where duplicate_of is not null group by all
    order by copies desc, url limit 20)
join pages using (url) order by copies desc, url;

create view _traps with (defer_binding) as
select _host(url) as host, detail as rule, count(*) as urls, min(url) as example from _settled where reason = 'trap'
group by all order by urls desc, host, rule limit 20;

-- Broken links

-- This has a row for each target of `broken_links`. `source` is the earliest page that refers to it, and `kind` is the
-- way in which that page does.
create view _broken_urls with (defer_binding) as
select target as url, ends_at, error, count(*) as links, arg_min(source, (fetched_at, source)) as source,
    final_url, status, reason, arg_min(kind, (fetched_at, source)) as kind
from broken_links join (select url as source, fetched_at from pages) using (source)
group by target, ends_at, error, final_url, status, reason;

create view _most_broken with (defer_binding) as
select broken.url, ends_at, error, links, source, title as source_title, final_url, status, reason, kind
from (from _broken_urls order by links desc, url limit 100) broken join pages on pages.url = source
order by links desc, broken.url;

-- These are the hosts at which references end because no server could be reached there.
create view _dead_domains with (defer_binding) as
select _host(final_url) as host, reason, min(error) as error, count(*) as urls, sum(links)::bigint as links,
    arg_min(source, (-links, url)) as source
from _broken_urls where _is_unconnected(reason)
group by host, reason order by sum(links) desc, host, reason limit 100;

-- A URL that is one of the crawl's pages needed no check, so it does not count as a skipped one.
create view _check_counts with (defer_binding) as
select count(*) filter (state = 'ok') as ok, count(*) filter (state = 'failed') as failed,
    count(*) filter (state = 'skipped') as skipped, count(*) filter (state = 'waiting') as waiting
from link_checks where reason is distinct from 'is_page';

-- These are the origins in scope that were set aside while URLs were waiting on them.
create view _unreachable with (defer_binding) as
select name as origin, detail as error, urls
from (select origin, count(*) as urls from _nodes where url_state = 'unreachable' group by origin)
join _scoped_origins using (origin) join _origins using (origin) order by urls desc, name limit 20;
