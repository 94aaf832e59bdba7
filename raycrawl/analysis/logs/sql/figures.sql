-- The tables and views that figures.py reads. They give figures for each subject. The crawlers and the other programs
-- are the subjects from 1 up, with the busiest first, and subject 0 stands for all clients.

create table _client_counts as
select client, count(*) as requests, count_if(is_referred) as referred from _requests group by client;

-- Anyone can make up names without end. So the self-named crawlers beyond the busiest 300 are counted as one, and so are
-- such programs.
update _clients set name = if(kind = 'crawler', 'other crawlers', 'other programs'),
    kind = if(kind = 'crawler', kind, 'other')
where name in (
    select name from _clients join _client_counts using (client) where named_by = 'itself' group by name
    qualify row_number() over (partition by bool_or(kind = 'crawler') order by sum(requests) desc, name) > 300);

create table _subjects as
select (row_number() over (order by sum(requests) desc, name))::int as subject, name,
    arg_max(named_by, (requests, named_by)) as named_by, arg_max(kind, (requests, kind)) as kind,
    count(distinct address) as addresses,
    arg_max(agent, (requests, agent)) as agent
from _clients join _client_counts using (client) where name is not null group by name;

create table _members as select client, address, subject from _clients join _subjects using (name);

-- A named client's request is here twice: under its name, and under subject 0.
create view _subject_requests as
select subject, _requests.* from _requests join _members using (client)
union all
select 0, * from _requests;

-- A URL with no file extension, or with that of a server-side script, is taken for an HTML page.
create macro _format_of(ending) as case
    when ending in ('html', 'htm', 'xhtml', 'shtml', 'php', 'asp', 'aspx', 'jsp', 'cgi', 'cfm', 'do', 'action', '') then 'html'
    when ending in ('png', 'jpg', 'jpeg', 'gif', 'webp', 'avif', 'svg', 'ico', 'bmp', 'tif', 'tiff') then 'image'
    when ending in ('css', 'woff', 'woff2', 'ttf', 'otf', 'eot') then 'style'
    when ending in ('js', 'mjs', 'wasm', 'map') then 'script'
    when ending = 'pdf' then 'pdf'
    when ending in ('ps', 'eps', 'doc', 'docx', 'xls', 'xlsx', 'ppt', 'pptx', 'odt', 'ods', 'odp', 'rtf', 'epub') then 'document'
    when ending in ('mp3', 'mp4', 'm4a', 'ogg', 'ogv', 'wav', 'flac', 'webm', 'avi', 'mov', 'mpg', 'mpeg', 'flv', 'm3u8') then 'audio_video'
    when ending in ('zip', 'gz', 'tgz', 'bz2', 'xz', 'zst', 'tar', 'rar', '7z', 'jar', 'deb', 'rpm', 'iso') then 'archive'
    when ending in ('xml', 'rss', 'atom', 'json', 'csv') then 'data'
    when ending in ('txt', 'md') then 'text'
    else 'other'
end;
create type _format as enum (
    'html', 'image', 'style', 'script', 'pdf', 'document', 'audio_video', 'archive', 'data', 'text', 'other');

create table _formats as
select url, format, is_robots from (
    select url, split_part(split_part(_from_root(path), '?', 1), ';', 1) as file, file = '/robots.txt' as is_robots,
        lower(split_part(file, '/', -1)) as leaf,
        _format_of(if(regexp_matches(leaf, '\.\d?[a-z][a-z\d]{0,5}$'), split_part(leaf, '.', -1), ''))::_format as format
    from _url_texts
);

create table _url_counts as
select subject, url, count(*) as requests from _subject_requests where url is not null group by all;

create view _totals as
select subject, count(*) as requests, sum(bytes)::bigint as bytes, min(moment) as began, max(moment) as ended,
    count_if(status // 100 = 2) as "2xx", count_if(status = 304) as "304",
    count_if(status // 100 = 3 and status <> 304) as "3xx", count_if(status // 100 = 4) as "4xx",
    count_if(status // 100 = 5) as "5xx", avg(bytes) filter (status = 200) as mean_200
from _subject_requests group by subject;

create view _methods as select subject, method::varchar as key, count(*) as count from _subject_requests group by all order by all;

create view _by_format as
select subject, format::varchar as key, sum(requests)::bigint as count from _url_counts join _formats using (url) group by all;

-- This counts the URLs that were requested once, twice and so on.
create view _popularity as
select subject, requests, count(*) as urls from _url_counts group by all order by subject, requests desc;

create table _sizes as
select subject, status = 200 as is_200, bytes, count(*) as count from _subject_requests group by all;

create macro _median_sizes(only_200) as table
select subject, (min(bytes) filter (2 * up_to >= total) + min(bytes) filter (2 * up_to > total)) / 2 as median from (
    select subject, bytes, sum(count) over (partition by subject order by bytes) as up_to,
        sum(count) over (partition by subject) as total
    from _sizes where is_200 or not only_200
) group by subject;

-- Sizes that are within 0.2% of each other share a bin, which bounds the number of values that the fits are given.
create view _size_bins as
select subject, sum(bytes * count::double) / sum(count) as bytes, sum(count)::bigint as count from _sizes
where is_200 and bytes > 0 group by subject, floor(500 * ln(bytes)) order by subject, bytes;

create table _moments as select subject, site, moment, count(*) as count from _subject_requests group by all;

-- This counts the gaps of each length between a subject's requests to one site. Requests at one moment are 0 apart.
create macro _gaps_in(moments) as table
with steps as materialized (
    select subject, count, round(moment - lag(moment) over (partition by subject, site order by moment), 3) as gap
    from query_table(moments)
)
select subject, gap, sum(count)::bigint as count from (
    select subject, gap, 1 as count from steps where gap is not null
    union all select subject, 0, count - 1 from steps where count > 1
) group by all order by all;

-- This treats all sites as one, for the gaps between requests to any of them.
create view _moments_anywhere as select subject, 0 as site, moment, sum(count) as count from _moments group by all;

-- This counts what each unnamed client asks for, which is the evidence that suspects.py uses.
create table _unnamed_clients as
select client, count_if(is_robots) as robots_txt, count_if(format = 'html') as pages,
    count_if(format in ('image', 'style', 'script')) as embedded
from _requests anti join _members using (client) join _formats using (url) group by client;

-- Periods are sought in signals. Each address of a subject is one signal, and so is each unnamed client.
create table _signals as
select client, hash(subject, address) as signal, subject, address from _members
union all
select client, client, null, address from _clients where name is null;

create table _slots as
select distinct signal, floor(moment / 10)::bigint as slot from _requests join _signals using (client);

-- A spectrum takes time, so signals are examined only until their costs add up to `slots_in_all`. Those most likely to
-- be periodic come first: each crawler's three busiest addresses, and the signals whose gaps repeat.
create macro _signals_to_examine(fewest, longest, slots_in_all) as table
with sized as materialized (
    select signal, active, least(span, longest) + 20000 as cost
    from (select signal, count(*) as active, max(slot) - min(slot) as span from _slots group by signal)
    where active >= fewest
), gaps as (
    select signal, slot - lag(slot) over (partition by signal order by slot) as gap
    from _slots semi join sized using (signal)
), regular as (
    select signal from (select signal, count(*) as alike from gaps where gap > 3 group by signal, round(50 * ln(gap)))
    group by signal having max(alike) >= greatest(6, 0.3 * sum(alike))
), ranked as (
    select *, subject is not null and row_number() over (partition by subject order by active desc, address) <= 3
        or signal in (from regular) as is_first
    from sized join (select distinct signal, subject, address from _signals) using (signal)
)
select signal, subject, address, active, count(*) over () as candidates from ranked
qualify sum(cost) over (order by is_first desc, active desc, signal) <= slots_in_all;
