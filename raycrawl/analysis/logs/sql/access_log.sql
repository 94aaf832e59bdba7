-- The tables that hold a log's requests, and the parser of its lines. A request is kept as numbers and each text is
-- kept once, so that ten million requests fit in memory. `moment` is Unix time.

create type _method as enum ('GET', 'HEAD', 'POST', 'PUT', 'DELETE', 'OPTIONS', 'PATCH', 'CONNECT', 'other');

create table _requests (
    moment double, client ubigint, url ubigint, site uinteger, method _method, status smallint, bytes bigint,
    is_referred boolean);
create table _client_texts (client ubigint, address varchar, agent varchar);
create table _url_texts (url ubigint, path varchar);

create macro _is_blank(line) as strlen(line) < 100 and trim(line, E' \t\r\n') = '';

create macro _client_or_site_pattern() as
    '(?:(?:[\w.*~-]+(?::\d+)?|' || _address_pattern() || ')(?:, ?[\w.:\[\]-]+)*)';

-- A line has the client and perhaps a virtual host, then the user, time, request, status and size, and then any other
-- fields.
create macro _is_log_line(line) as strlen(line) <= getvariable('_longest_line') and regexp_full_match(line,
    '\s*' || _client_or_site_pattern() || '(?: ' || _client_or_site_pattern() || ')?'
    || ' (?:- [^"\[]+|- ""|[^\s"]+ [^\s"]+) +\[[^\]"]+\] +"[^"]*" +\d{3} +(?:\d{1,15}|-)'
    || '(?: +"[^"]*" +"[^"]*"(?:[ \t,].*)?| +"[^"]*"| [^"]*)?\s*');

-- This says whether a quoted site or chain comes before the referrer. `parts` is the line split at its quotes. In the
-- Combined format part 2 is the request, part 3 the status and size, part 4 the referrer and part 6 the user agent.
create macro _has_field_before_referrer(parts) as case
    when len(parts) < 9 or parts[7] <> ' ' or not (parts[6] = '-' or parts[6] like 'http%://%') then false
    when parts[4] = '-' then regexp_matches(parts[8], '^[a-zA-Z][\w.-]*/\d')
    else regexp_full_match(parts[4], _host_pattern() || '|' || _chain_pattern()) and not _is_chain(parts[8])
end;

-- This gives a row for each line of the table `lines` that is not blank. `moment` is null if the line is unreadable.
-- sql/fields.sql has the macros that find the client and the site.
create macro _parsed(lines) as table
with checked as (
    select number, if(_is_log_line(line), line, null) as line from query_table(lines) where not _is_blank(line)
), quoted as (
    select number, string_split(if(contains(line, ' "" ['), replace(line, ' "" [', ' - ['), line), '"') as parts
    from checked
), shifted as (
    select *, _has_field_before_referrer(parts) as is_shifted,
        string_split(trim(if(len(parts) > 3, parts[3], rtrim(parts[3], E' \t\r\n'))), ' ') as answer
    from quoted
), cut as (
    select number, answer, string_split(parts[1], ' [') as head, parts[2] as request,
        substring(parts[2], strpos(parts[2], ' ') + 1) as target,
        parts[if(is_shifted, 6, 4)] as referrer, parts[if(is_shifted, 8, 6)] as agent,
        case
            when len(parts) = 7 and strlen(parts[7]) < 4 then ''
            when is_shifted then '"' || parts[4] || '"' || array_to_string(parts[9:], '"')
            when len(parts) = 9 then if(parts[8] = '-' and strlen(parts[7]) + strlen(parts[9]) < 4, '',
                ltrim(parts[7], E' \t,') || '"' || parts[8] || '"' || parts[9])
            when len(parts) > 5 then ltrim(array_to_string(parts[7:], '"'), E' \t,')
            when len(parts) = 5 then if(_is_chain(parts[4]), '"' || parts[4] || '"', '')
            when len(answer) > 2 then array_to_string(answer[3:], ' ')
            else ''
        end as extra
    from shifted
), worded as (
    select * exclude (head), split_part(head[-1], ']', 1) as stamp,
        string_split(replace(trim(if(len(head) = 2, head[1], head[1] || ' [' || head[2])), ', ', ','), ' ') as words
    from cut
), placed as (
    select *, _places(words) as places,
        epoch(coalesce(try_strptime(stamp, '%d/%b/%Y:%H:%M:%S %z'), try_strptime(stamp, '%d/%b/%Y:%H:%M:%S.%f %z'),
            if(stamp like '____-%', try_cast(stamp as timestamptz), null))) as seconds
    from worded
), forwarded as (
    select *, words[places[1]] as peer,
        case when extra = '' then '' when _is_private(words[places[1]]) then _chain_among(extra) else '' end as chain,
        case
            when places[2] > 0 then words[places[2]]
            when getvariable('_targets_name_sites') then regexp_extract(target, '^(?i:https?)://([^/? ]*)', 1)
            when extra <> '' then _site_among(extra)
            else ''
        end as host
    from placed
), chosen as (
    select *, if(_is_forwarded(chain, extra), chain, peer) as addresses from forwarded
)
-- A time outside 1989 to 2096 counts as unreadable, since one wrong year would stretch the span of the whole log.
select number, if(seconds between 6e8 and 4e9, seconds, null) as moment,
    _client_in(addresses) as address, coalesce(agent, '-') as agent,
    if(host = '', '', lower(regexp_replace(host, '\.?(:\d+)?$', ''))) as site,
    coalesce(try_cast(split_part(request, ' ', 1) as _method), 'other') as method,
    if(starts_with(target, '/') or target ilike 'http%://%', split_part(target, ' HTTP/', 1), null) as path,
    answer[1]::smallint as status, coalesce(try_cast(answer[2] as bigint), 0) as bytes,
    coalesce(referrer not in ('-', ''), false) as is_referred
from chosen;
