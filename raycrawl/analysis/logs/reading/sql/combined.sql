-- The Common and Combined formats, with the fields that people add to them. Their lines name no field, so these macros
-- find the client and the virtual host, which is called the site here, by where they stand and what they look like.

-- `words` are the words of a line before its time. The result is a list of two positions among them: that of the
-- client, and that of the site or 0 if there is none. The comments at the right show the form of line that a case is
-- for.
create macro _places(words) as case
    when words[2] = '-' then [1, 0]                                                     -- CLIENT - user
    when not _is_chain(words[1]) then case
        when len(words) > 3 or _is_chain(words[2]) then [2, if(words[1] = '-', 0, 1)]   -- SITE CLIENT ...
        when regexp_full_match(words[2], _host_pattern()) then [1, 2]
        else [1, 0]
    end
    when words[2] = 'unknown' then [1, 0]
    when not _is_chain(words[2]) then case
        when len(words) > 3 and _has_port(words[1]) then [2, 1]                         -- SITE:PORT CLIENT-NAME ...
        when len(words) > 3 or regexp_matches(words[2], '[.:]|^localhost$') then [1, 2] -- CLIENT SITE ...
        else [1, 0]                                                                     -- CLIENT identity user
    end
    -- The first two words are both addresses. One is the site's, unless they are a proxy's and the chain that it passed
    -- on.
    when _has_port(words[1]) and len(words) > 3 then [2, 1]
    when _has_port(words[2]) and len(words) = 3 then [1, 2]
    when contains(words[1], ',') or (_is_private(words[2]) and not _is_private(words[1])) then [1, 0]
    when contains(words[2], ',') or (_is_private(words[1]) and not _is_private(words[2])) then [2, 0]
    when len(words) = 3 then [1, 2]
    else [2, 1]
end;

-- `extra` holds the fields that the Combined format lacks. The result is the first of them that matches `pattern` and
-- has one of `labels` or no label. Fields with other labels are removed first, since their quotes could hold anything.
create macro _extra_field(extra, labels, pattern) as trim(regexp_extract(
    regexp_replace(
        regexp_replace(extra, '(?i)(^|\s)(?:' || labels || ')(?:=|: ?)', '\1', 'g'),
        '(?:^|\s)[\w.-]+=(?:"[^"]*"|\S*)', '', 'g'),
    '(?:^|\s)(?:"' || pattern || '"|' || pattern || '(?:\s|$))'), E' \t\r\n"');

-- In each of the next two macros, the first case is only a short cut that makes the commonest lines faster.
create macro _chain_among(extra) as case
    when starts_with(extra, '"') and _is_chain(split_part(extra, '"', 2)) then split_part(extra, '"', 2)
    else _extra_field(
        extra, '[\w-]*(?:forwarded(?:[_-]?for)?|xff|(?:real|client|connecting)[_-]?ip)|fwd', _chain_pattern())
end;
create macro _site_among(extra) as case
    when not regexp_matches(extra, '\.[a-zA-Z]|localhost') then ''
    else _extra_field(extra, '(?:http_|v|virtual_?)?host|server_name|site|domain', _host_pattern())
end;

-- An address among the extra fields may be a backend's and not a client's. A backend's address has a service's port or
-- is private. So a private address counts only in the place where nginx's default configuration logs X-Forwarded-For.
create macro _is_forwarded(chain, extra) as case
    when chain = '' or regexp_matches(chain, '^(?:[\d.]+|\[[^,]*\]):\d{1,4}(?:,|$)') then false
    else not _is_private(chain) or (starts_with(extra, '"' || chain || '"') and not _has_port(chain))
end;

create macro _client_or_site_pattern() as
    '(?:(?:[\w.*~-]+(?::\d+)?|' || _address_pattern() || ')(?:, ?[\w.:\[\]-]+)*)';

-- A line has the client and perhaps a virtual host, then the user, time, request, status and size, and then any other
-- fields.
create macro _is_combined(line) as regexp_full_match(line,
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

-- This gives the columns that `_requests_in` takes, for the lines of `_messages` that have this format.
create macro _combined_fields() as table
with quoted as (
    select file, number, has_whole_urls,
        string_split(if(contains(text, ' "" ['), replace(text, ' "" [', ' - ['), text), '"') as parts
    from _messages where format = 'combined'
), shifted as (
    select *, _has_field_before_referrer(parts) as is_shifted,
        string_split(trim(parts[3]), ' ') as answer
    from quoted
), cut as (
    select file, number, has_whole_urls, answer, string_split(parts[1], ' [') as head, parts[2] as request,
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
    select *, _places(words) as places from worded
), forwarded as (
    select *, words[places[1]] as peer,
        case when extra = '' then '' when _is_private(words[places[1]]) then _chain_among(extra) else '' end as chain,
        case
            when places[2] > 0 then words[places[2]]
            when extra <> '' and not has_whole_urls then _site_among(extra)
            else ''
        end as host
    from placed
)
select file, number, has_whole_urls, _as_seconds(stamp) as seconds,
    if(_is_forwarded(chain, extra), chain, peer) as addresses, host, agent, split_part(request, ' ', 1) as method,
    _target_in(request) as target, answer[1]::smallint as status, try_cast(answer[2] as bigint) as bytes, referrer
from forwarded;
