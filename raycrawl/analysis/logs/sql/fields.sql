-- These macros find the fields of a log line that name the client and the virtual host, which is called the site here.
-- Servers put those fields in several places. A `chain` is one address, or the addresses of an X-Forwarded-For header
-- with commas between them and the client's address first.

create macro _address_pattern() as
    '(?:\d{1,3}(?:\.\d{1,3}){3}(?::\d+)?|\[?[\da-fA-F]*:[\da-fA-F]*:[\da-fA-F:.]*(?:%\w+)?(?:\](?::\d+)?)?|unix:)';
create macro _chain_pattern() as
    '(?:unknown, ?)*' || _address_pattern() || '(?:, ?(?:unknown|' || _address_pattern() || '))*';
create macro _host_pattern() as '(?:(?:[\w-]+\.)+[a-zA-Z][a-zA-Z\d-]+\.?|localhost)(?::\d+)?';

create macro _is_chain(word) as regexp_full_match(word, _chain_pattern());
create macro _has_port(word) as regexp_matches(word, '^[^:,]*:\d+$|^\[[^,]*\]:\d+$');

-- These are the addresses of a site's own proxies: RFC 1918, loopback, link-local, shared and unique local ones.
create macro _private_pattern() as
    '(?:\[?(?:::ffff:)?(?:10|127|192\.168|169\.254|172\.(?:1[6-9]|2\d|3[01])|100\.(?:6[4-9]|[7-9]\d|1[01]\d|12[0-7]))\.[^,]*'
    || '|\[?(?:f[cd][\da-f]{2}|fe80):[^,]*|\[?::1(?:\][^,]*)?|unix:|localhost|unknown)';
create macro _is_private(chain) as
    regexp_full_match(chain, _private_pattern() || '(?:, ?' || _private_pattern() || ')*', 'i');

-- The client is the first public address of the chain, since its own network may put a private one before that.
-- If all the addresses are private, it is the first.
create macro _client_in(chain) as case
    when not contains(chain, ',') then chain
    when _is_private(chain) then split_part(regexp_replace(chain, '^(?:unknown, ?)+', ''), ',', 1)
    else split_part(regexp_replace(chain, '(?i)^(?:' || _private_pattern() || ', ?)+', ''), ',', 1)
end;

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
