-- What the output knows of each URL that might be visited again. Times are Unix times.
-- One URL in `_sampling` is taken, and `_round` is the round under way.

create macro _http_time(value) as epoch(try_strptime(value, '%a, %d %b %Y %H:%M:%S GMT'));
create macro _is_sampled(url) as _fingerprint(url) % getvariable('_sampling')::ubigint = 0;

create table _changes as select fetch_id, url, event from changes;

create table _asked as
select url, host, fetch_id, run, round, epoch(fetched_at) as moment, outcome, status, final, depth, via, hops, cash,
    digest, content_type,
    left(title, 200) as title, outcome in ('ok', 'unchanged') and status <> 304 as is_whole,
    if(is_whole, _validators(headers), null) as validators,
    if(is_whole, coalesce(_http_time(headers['date']), moment) - _http_time(headers['last-modified']), null) as age,
    if(is_whole, coalesce(try_cast(regexp_extract(headers['cache-control'], 'max-age=(\d{1,9})', 1) as double),
        _http_time(headers['expires']) - _http_time(headers['date'])), null) as lifetime
from _answers where kind = 'page' and outcome not in ('interrupted', 'wall') and _is_sampled(url);

-- A real edit under the same validators shows that the host's 304s prove nothing.
create table _liars as
select distinct host from (
    select host, fetch_id, {'etag': validators.etag, 'date': validators."last-modified"} as own,
        lag(own) over (partition by url order by moment) as earlier
    from _asked where is_whole and url in (select url from _changes)
) semi join (from _changes where event = 'updated') using (fetch_id)
where coalesce(own.etag, own.date) is not null and own is not distinct from earlier;

-- A look is flagged if a sitemap's date then moved past it. A date may have no time of day, or the wrong zone.
create table _seen as
with looks as materialized (
    select url, host, fetch_id, moment, status, is_whole, age, fetch_id in (select fetch_id from _changes) as changed
    from _asked where final or outcome = 'unchanged' and not (status = 304 and host in (from _liars))
), dates as (
    select url, lastmod, min(heard) as heard, lastmod > min(lastmod) over (partition by url) as has_moved
    from (select entry.url, epoch(entry.lastmod) as lastmod, epoch(fetched_at) as heard from _entries)
    where lastmod is not null and _is_sampled(url) group by url, lastmod
), flagged as (
    select distinct fetch_id, true as flag from dates asof join looks on dates.url = looks.url and heard >= moment
    where lastmod > moment - if(has_moved, 86400, 0)
)
select looks.*, moment - lag(moment) over history as gap, flag is not null as is_flagged,
    lag(flag) over history is not null as was_flagged
from looks left join flagged using (fetch_id) window history as (partition by url order by moment, fetch_id);

create table _held as
with asks as (
    select url, max(moment) as asked_at, max(round) as round,
        min(moment) filter (outcome = 'redirect' and moment > last_answer) as redirected_since,
        arg_max(validators, moment) filter (is_whole) as validators,
        arg_max(lifetime, moment) filter (is_whole) as lifetime,
        max(moment) filter (is_whole) as read_at, count_if(is_whole) as reads,
        count(distinct round) filter (round > last_good) as misses
    from (
        select *, coalesce(max(round) filter (outcome in ('ok', 'unchanged')) over (partition by url), -1) as last_good,
            max(moment) filter (outcome in ('ok', 'unchanged')) over (partition by url) as last_answer
        from _asked
    )
    group by url
), sights as (
    select url, min(moment) as first_at, max(moment) as seen_at, arg_max(is_flagged, moment) as is_flagged,
        count_if(was_flagged) as flags, count_if(was_flagged and changed) as true_flags,
        count_if(status = 304 and moment > read_at) as unread
    from _seen join (select url, read_at from asks) using (url) group by url
), refusals as (
    select url, max(epoch(decided_at)) as refused_at, max(round) as round
    from _decisions join _rounds using (run) where kind = 'skip' group by url
), births as (
    select via as url, count(*) as births from _asked semi join (from _changes where event = 'created') using (fetch_id)
    where via in (select url from _changes) group by via
), promises as (
    select url, min(map {'always': 1, 'hourly': 1, 'daily': 24, 'weekly': 168, 'monthly': 730, 'yearly': 8760,
        'never': 87600}[changefreq]) * 3600 as promised
    from sitemap_urls group by url
), delays as (
    select host, arg_max(seconds, (run, decided_at)) as delay from _decisions where kind = 'robots' group by host
)
select row_number() over (order by host, url) - 1 as page, dense_rank() over (order by host) as host_number,
    url, depth, via, hops, cash, outcome = 'ok' as is_page, if(is_page, fetch_id, null) as content_id, digest, title,
    content_type, digest is null or list_contains(getvariable('_runs_without_bodies')::int[], run) as has_no_body,
    validators, redirected_since, host in (from _liars) as is_distrusted, read_at, reads::int as reads,
    unread::int as unread, misses, first_at, seen_at, greatest(asked_at, refused_at) as asked_at,
    is_flagged, flags::int as flags, true_flags::int as true_flags, coalesce(births, 0) as births,
    coalesce(promised, if(lifetime >= 600, lifetime, null))::double as promised, coalesce(delay, 0) as delay,
    greatest(asks.round, refusals.round) = getvariable('_round') as is_done,
    _origin(url) || '/' in (select url from _set_aside) as is_set_aside
from (
    select url, host, fetch_id, run, outcome, depth, via, hops, cash, digest, title, content_type
    from _asked semi join _finishes using (fetch_id)
    where outcome not in ('too_large', 'too_complex')
)
join asks using (url) join sights using (url) left join refusals using (url) left join births using (url)
left join promises using (url) left join delays using (host)
order by page;

-- A page's habits may change, so only its latest looks count.
create table _looks as
select page, gap, changed, age from _seen join (select url, page from _held) using (url)
qualify row_number() over (partition by page order by moment desc) <= 100
order by page;
