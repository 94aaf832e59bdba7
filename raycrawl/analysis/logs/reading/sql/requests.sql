-- The tables that hold a log's requests, whatever its format. A request is kept as numbers and each text is
-- kept once, so that ten million requests fit in memory. `moment` is Unix time.

create type _method as enum ('GET', 'HEAD', 'POST', 'PUT', 'DELETE', 'OPTIONS', 'PATCH', 'CONNECT', 'other');

create table _requests (
    moment double, client ubigint, url ubigint, site uinteger, method _method, status smallint, bytes bigint,
    is_referred boolean);
create table _client_texts (client ubigint, address varchar, agent varchar);
create table _url_texts (url ubigint, path varchar);

-- This holds the requests of one batch of lines, with their texts.
create table _batch (
    file integer, number bigint, moment double, address varchar, agent varchar, site varchar, method _method,
    path varchar, status smallint, bytes bigint, is_referred boolean, client ubigint, url ubigint, is_kept boolean);

-- Apache and nginx spell a quote or a byte outside ASCII as \xHH, where JSON has the character itself. Text that would
-- not be UTF-8 keeps its escapes.
create macro _unescaped(text) as
    if(contains(text, '\x'), coalesce(try(url_decode(regexp_replace(replace(text, '%', '%25'),
        '\\x([\da-fA-F]{2})', '%\1', 'g'))), text), text);

-- This gives a request for each row of the table `fields` that has a time, a client and a status. Varnish and forward
-- proxies log whole URLs, which then name the site. In any other log, the few whole URLs come from probes for an open
-- proxy.
create macro _requests_in(fields) as table
select file, number, seconds as moment, _bare_address(client) as address,
    if(agent <> '', _unescaped(agent), '-') as agent,
    if(named_site = '', '', lower(regexp_replace(named_site, '\.?(:\d+)?$', ''))) as site,
    coalesce(try_cast(method as _method), 'other') as method,
    if(starts_with(local_target, '/') or local_target ilike 'http%://%', _unescaped(local_target), null) as path,
    status, coalesce(bytes, 0) as bytes, coalesce(referrer not in ('-', ''), false) as is_referred
from (
    select *, _client_in(addresses) as client, if(has_whole_urls, _from_root(target), target) as local_target,
        if(has_whole_urls and host = '', coalesce(_host_in(target), ''), host) as named_site
    from query_table(fields)
)
where seconds is not null and client is not null and status is not null;
