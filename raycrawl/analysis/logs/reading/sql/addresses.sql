-- These macros recognise addresses and host names. A `chain` is one address, or the addresses of an X-Forwarded-For
-- header with commas between them and the client's address first.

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

-- An address loses its brackets, its port and any IPv4-mapped prefix.
create macro _bare_address(address) as if(not contains(address, ':'), lower(address), regexp_replace(
    regexp_replace(lower(address), '^\[?(?:::ffff:(\d+\.))?|\](?::\d+)?$', '\1', 'g'), '^([\d.]+):\d+$', '\1'));
