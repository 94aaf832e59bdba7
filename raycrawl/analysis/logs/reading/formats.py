"""The formats that are recognised, and the queries that read a batch's lines in each of them.

Every line is recognised by itself, so one file may mix formats, as the output of `docker compose logs` does.
"""

from collections.abc import Iterator, Sequence
from importlib.resources import files

from raycrawl.analysis.logs.reading.fields import json_paths, missing_fields, select_fields
from raycrawl.analysis.logs.reading.format_strings import LineFormat, compile_format
from raycrawl.analysis.logs.reading.lines import LONGEST_LINE
from raycrawl.analysis.logs.reading.prefixes import PREFIX
from raycrawl.store.query.reader import Queries

# An Application Load Balancer begins with the type of the request, and a Classic one does not. The oldest Classic logs
# have no user agent.
_AWS_START = (
    "$time_iso8601 $balancer $remote_addr:$remote_port $upstream_addr $request_time $upstream_time $response_time "
    '$status $upstream_status $request_length $bytes_sent "$request_method $request_url $server_protocol"'
)
_BUILT_IN_STRINGS = (
    f'$type {_AWS_START} "$http_user_agent"',
    f'{_AWS_START} "$http_user_agent"',
    _AWS_START,
)
# A line that fits none of the other formats may be a W3C line. Only its `#Fields` line can tell. A format string gets
# the line with its prefixes, since its own start may look like one.
_MAKE_MESSAGES = """
    create or replace table _messages as
    with trimmed as (
        select file, number, has_whole_urls, _out_of_envelope(line) as opened, line <> opened as is_in_envelope,
            _has_prefix(opened) as has_prefix, strlen(line) > {longest} as is_too_long
        from _lines
    ), recognised as (
        select *, _from_caddy_console(if(has_prefix, _without_prefixes(opened), opened)) as message, case
            when is_too_long then 'too long'
            {given}
            when starts_with(message, '{{') then if(json_valid(_as_json(message)), 'json', 'broken json')
            when _is_combined(_quotes_escaped(message)) then 'combined'
            when regexp_matches(message, '^#[A-Z][\\w-]*:') then 'directive'
            {built_in}
            else 'w3c'
        end as format
        from trimmed where regexp_matches(message, '\\S')
    )
    select file, number, has_whole_urls, has_prefix or is_in_envelope as is_wrapped, format, case
        when format = 'combined' then _quotes_escaped(message)
        when format = 'json' then _as_json(message)
        when starts_with(format, 'string') then _quotes_escaped(opened)
        else message
    end as text
    from recognised"""
_NOTE_HEADERS = """
    insert into _headers select file, number, text[9:] from _messages
    where format = 'directive' and starts_with(text, '#Fields:')"""
_W3C_LINES = "_messages asof join _headers using (file, number) where format = 'w3c'"
_KEPT = "file, number, has_whole_urls"


class Formats:
    """Reads the table `_lines` on a connection. `given` are the user's formats, which are tried before the others."""

    def __init__(self, log: Queries, given: Sequence[str]) -> None:
        self._log = log
        strings = [*map(compile_format, given), *(compile_format(each, allows_more=True) for each in _BUILT_IN_STRINGS)]
        self._strings = {f"string{place}": each for place, each in enumerate(strings)}
        self.given = dict(zip(self._strings, given, strict=False))  # This has the user's formats by their names.
        cases = [
            f"when regexp_matches(_quotes_escaped(opened), getvariable('{name}')) then '{name}'"
            for name in self._strings
        ]
        self._make_messages = _MAKE_MESSAGES.format(
            longest=LONGEST_LINE, given=" ".join(cases[: len(given)]), built_in=" ".join(cases[len(given) :])
        )
        log.run("set variable _prefixes = ?", PREFIX)
        for name, each in self._strings.items():
            log.run(f"set variable {name} = ?", each.pattern)
        for script in ("addresses", "fields", "requests", "messages", "combined"):
            log.define(files(__package__) / f"sql/{script}.sql")

    def queries(self) -> Iterator[str]:
        """Make the table `_messages`, with the `format` of each line that is not blank. Then yield queries over it.

        Each query gives the columns that `_requests_in` takes. It must be run before the next is asked for.
        """
        self._log.run(self._make_messages)
        present = self._log.counts("select distinct format, null from _messages")
        if "combined" in present:
            yield "from _combined_fields()"
        if "json" in present:
            yield from self._json_queries()
        if "directive" in present:
            self._log.run(_NOTE_HEADERS)
        if "w3c" in present:
            yield from self._w3c_queries()
        yield from (_string_query(name, each) for name, each in self._strings.items() if name in present)

    def _json_queries(self) -> Iterator[str]:
        # Servers leave out a key that has no value, so the keys of all lines count.
        keys = self._log.counts("select distinct unnest(json_keys(text)), null from _messages where format = 'json'")
        values = {path: f"found[{place}]" for place, path in enumerate(json_paths(keys), 1)}
        if not missing_fields(values):
            pointers = ", ".join(f"'/{path}'" for path in values)
            source = f"select {_KEPT}, text ->> [{pointers}] as found from _messages where format = 'json'"
            yield select_fields(values, source)

    def _w3c_queries(self) -> Iterator[str]:
        for header in self._log.counts(f"select distinct header, null from {_W3C_LINES}"):
            names = header.split()
            if missing_fields(names):
                continue
            self._log.run("set variable _header = ?", header)
            source = f"""
                select {_KEPT}, _w3c_values(text) as found from {_W3C_LINES}
                and header = getvariable('_header') and len(found) = {len(names)}"""
            yield select_fields({name: f"found[{place}]" for place, name in enumerate(names, 1)}, source)


def _string_query(name: str, form: LineFormat) -> str:
    found = f"regexp_extract(text, getvariable('{name}'), {form.groups})"
    return select_fields(form.values, f"select {_KEPT}, {found} as found from _messages where format = '{name}'")
