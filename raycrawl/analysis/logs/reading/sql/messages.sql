-- These macros prepare a line for the format that reads it. The variable `_prefixes` is that of prefixes.py.

-- Docker's json-file driver, log shippers and `journalctl -o json` put the server's line into a JSON object.
create macro _out_of_envelope(line) as if(
    starts_with(line, '{') and regexp_matches(line, '"(?:log|MESSAGE)" ?: ?"'),
    coalesce(rtrim(try(coalesce(line ->> 'log', line ->> 'MESSAGE')), E' \r\n'), line), line);

create macro _has_prefix(line) as regexp_matches(line, '^' || getvariable('_prefixes'));
create macro _without_prefixes(line) as regexp_replace(line, '^(?:' || getvariable('_prefixes') || ')+\s*', '');

-- Caddy's `console` format has the time, the level, the logger and a message before the JSON, with tabs between them.
create macro _from_caddy_console(line) as if(
    contains(line, E'\thttp.log.access'),
    regexp_replace(line, '^([^\t"]+)\t[^\t]+\thttp\.log\.access[^\t]*\t[^\t]+\t\{', '{"ts": "\1", '), line);

-- After this, every quote that remains in a line begins or ends a field.
create macro _quotes_escaped(line) as if(contains(line, '\'), replace(replace(line, '\\', '\x5C'), '\"', '\x22'), line);

-- JSON has no \xHH. nginx writes it unless it is told `escape=json`, and lines.py writes it for bytes outside UTF-8.
create macro _as_json(line) as if(contains(line, '\x'), replace(replace(line, '\\', '\u005c'), '\x', '\\x'), line);

-- Tabs or spaces separate the values of a W3C line. The standard puts a text in quotes, but IIS and CloudFront do not.
create macro _w3c_values(line) as case
    when contains(line, ' "') or contains(line, E'\t"')
        then [trim(value, '"') for value in regexp_extract_all(line, '"(?:[^"]|"")*"|\S+')]
    when contains(line, E'\t') then string_split(line, E'\t')
    else string_split(line, ' ')
end;

-- A `#Fields` line holds for the lines after it in its file, until the next one.
create table _headers (file integer, number bigint, header varchar);

-- This holds the lines of one batch. `is_wrapped` says that syslog or a container had put something around the line.
create table _messages (
    file integer, number bigint, has_whole_urls boolean, is_wrapped boolean, format varchar, text varchar);
