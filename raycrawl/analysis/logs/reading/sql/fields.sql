-- These macros read the values that servers log. Each gives null for a value that is absent or of another kind.

create macro _given(text) as if(text in ('', '-') or starts_with(text, '{"'), null, text);
create macro _as_status(text) as if(regexp_full_match(text, '\d{1,3}(?:\.0)?'), text::smallint, null);
create macro _as_size(text) as if(try_cast(text as double) between 0 and 1e15, text::double::bigint, null);
create macro _as_path(text) as if(starts_with(text, '/') or text ilike 'http%://%', text, null);
-- For a request that it could not read, an AWS load balancer puts a dash in the place of the path.
create macro _as_url(text) as if(regexp_matches(text, '^[^/]*//[^/]*:\d+-$'), null, _given(text));
create macro _as_request(text) as if(regexp_matches(text, '^[^/{]\S* '), text, null);

-- A Unix time may count seconds, milliseconds, microseconds or nanoseconds. Its size tells which.
create macro _unix_seconds(count) as
    count / case when count < 1e11 then 1 when count < 1e14 then 1e3 when count < 1e17 then 1e6 else 1e9 end;
create macro _apache_seconds(text) as
    epoch(coalesce(try_strptime(text, '%d/%b/%Y:%H:%M:%S %z'), try_strptime(text, '%d/%b/%Y:%H:%M:%S.%f %z')));

-- A time outside 1989 to 2096 is refused, since one wrong year would stretch the span of the whole log.
create macro _plausible(seconds) as nullif(nullif(least(greatest(seconds, 6e8), 4e9), 6e8), 4e9);
create macro _as_seconds(text) as _plausible(case
    when regexp_matches(text, '^\[?\d\d?/') then _apache_seconds(if(starts_with(text, '['), text[2:-2], text))
    when regexp_matches(text, '^\d{4}[-/].*:')
        then epoch(try_cast(replace(replace(text, ' +', '+'), ' -', '-') as timestamptz))
    else round(_unix_seconds(try_cast(text as double)), 6)
end);

-- These take a request line, such as `GET /a HTTP/1.1`, or a whole URL apart.
create macro _target_in(request) as split_part(substring(request, strpos(request, ' ') + 1), ' HTTP/', 1);
create macro _host_in(url) as nullif(regexp_extract(url, '^(?i:https?|wss?)://([^/? ]*)', 1), '');
create macro _from_root(url) as
    if(starts_with(url, '/'), url, regexp_replace(url, '^(?i:https?|wss?)://[^/?]*/?', '/'));

-- CloudFront encodes the percent sign of an escape again.
create macro _encoded_once(text) as regexp_replace(text, '%25([\da-fA-F]{2})', '%\1', 'g');

-- A W3C log has no space in a value. CloudFront writes %20 for it and IIS writes +, which cannot be told from a real
-- plus sign. One is taken to be real where crawlers put it: at the start of their URL or e-mail address.
create macro _w3c_agent(text) as case
    when contains(text, ' ') then text
    when regexp_matches(text, '%(?:25)?20')
        then coalesce(try(url_decode(_encoded_once(text))), replace(text, '%20', ' '))
    else replace(replace(replace(text, '+', ' '), '  ', ' +'), '( ', '(+')
end;

-- This turns the table `named`, which has a column for each field of fields.py, into what `_requests_in` takes.
create macro _fields_in(named) as table
select file, number, has_whole_urls, coalesce(time, _as_seconds(date || ' ' || time_of_day)) as seconds,
    -- Anyone can send X-Forwarded-For, so it is believed only from the site's own proxy.
    case
        when chain is null then peer
        when peer is null or _is_private(peer) then if(_is_chain(chain), chain, peer)
        else peer
    end as addresses,
    coalesce(host, _host_in(url), '') as host, coalesce(agent, _w3c_agent(encoded_agent)) as agent,
    coalesce(upper(method), split_part(request, ' ', 1)) as method,
    if(cloudfront_mark is null, whole_target, _encoded_once(whole_target)) as target, status, bytes, referrer
from (
    select *, regexp_replace(forwarded, '[+\s]|%20', '', 'g') as chain,
        coalesce(target, _target_in(request), _from_root(url), path) as stem,
        if(query is null or contains(stem, '?'), stem, stem || '?' || ltrim(query, '?')) as joined,
        if(target is null and request is null, joined, stem) as whole_target
    from query_table(named)
)
-- Caddy also logs a request and a status when it reports an error, beside that request's line in the access log.
where coalesce(caddy_logger not like 'http.%' or caddy_logger like 'http.log.access%', true);
