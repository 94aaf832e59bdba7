"""The fields that the analysis needs, and the names under which servers log them."""

import re
from collections.abc import Iterable, Mapping

# Each field has its names, with the one to believe first. They are those of nginx's variables and their usual
# renamings, Caddy, Traefik, Envoy, Cloudflare, the W3C format, the Elastic Common Schema and Google Cloud. A dot leads
# into a JSON object.
_NAMES = {
    "time": """time_iso8601 time_local msec ts StartUTC StartLocal EdgeStartTimestamp EdgeEndTimestamp timestamp time
        datetime time_iso iso8601 local_time start_time date""",
    "date": "date",
    "time_of_day": "time",
    "peer": """remote_addr request.client_ip request.remote_ip request.remote_addr ClientHost ClientAddr client_ip c-ip
        remote_ip remote_address client_address remote_host ip ip_address src_ip source_ip client.ip source.ip
        httpRequest.remoteIp downstream_remote_address client remote addr realip_remote_addr proxy_protocol_addr""",
    "forwarded": """http_x_forwarded_for proxy_add_x_forwarded_for x_forwarded_for x_forward_for forwarded_for xff
        request.headers.X-Forwarded-For.0 request_X-Forwarded-For cs(X-Forwarded-For) http_cf_connecting_ip
        cf_connecting_ip http_x_real_ip x_real_ip real_ip""",
    "host": """http_host x-host-header vhost virtual_host request.host RequestHost ClientRequestHost cs-host authority
        host server_name domain url.domain""",
    "method": """request_method request.method method http_method verb ClientRequestMethod cs-method
        http.request.method httpRequest.requestMethod""",
    "request": "request request_line http_request",
    "target": "request_uri request.uri ClientRequestURI cs-uri url.original",
    "url": "request_url url full_url httpRequest.requestUrl",
    "path": "uri path request_path ClientRequestPath cs-uri-stem document_uri uri_path url.path request",
    "query": "args query_string query request_query uri_query cs-uri-query url.query",
    "status": """status status_code response_status response_code http_status DownstreamStatus EdgeResponseStatus
        sc-status http.response.status_code httpRequest.status code response""",
    "bytes": """body_bytes_sent body_bytes DownstreamContentSize EdgeResponseBodyBytes http.response.body.bytes size
        response_size response_bytes bytes bytes_sent sent_bytes bytes_out EdgeResponseBytes sc-bytes
        httpRequest.responseSize""",
    "referrer": """http_referer http_referrer referer referrer request.headers.Referer.0 request_Referer
        ClientRequestReferer cs(Referer) cs(Referrer) http.request.referrer httpRequest.referer""",
    "agent": """http_user_agent user_agent.original user_agent agent ua request.headers.User-Agent.0 request_User-Agent
        ClientRequestUserAgent httpRequest.userAgent""",
    "encoded_agent": "cs(User-Agent)",
    # The last two say which server wrote the line.
    "caddy_logger": "logger",
    "cloudfront_mark": "x-edge-location x-edge-request-id x-edge-result-type x-host-header",
}
# These fields are converted by a macro of sql/fields.sql, which gives null for a value of another kind.
_CONVERSIONS = {
    "time": ("_as_seconds", "double"),
    "request": ("_as_request", "varchar"),
    "url": ("_as_url", "varchar"),
    "path": ("_as_path", "varchar"),
    "status": ("_as_status", "smallint"),
    "bytes": ("_as_size", "bigint"),
}
# A format must have one of the fields in each of these rows. The words are for the message if it has none.
_NEEDED = {
    "the time": ("time",),
    "the client's address": ("peer", "forwarded"),
    "the URL": ("request", "target", "url", "path"),
    "the status": ("status",),
}


def _plain(name: str) -> str:
    """Make one name of `user_agent`, `userAgent` and `User-Agent`."""
    return re.sub(r"[-_./@() ]", "", name.lower())


_PLAIN_NAMES = {field: list(dict.fromkeys(map(_plain, names.split()))) for field, names in _NAMES.items()}
_KNOWN = {name for names in _PLAIN_NAMES.values() for name in names}
_NESTED = [name.split(".") for names in _NAMES.values() for name in names.split() if "." in name]


def is_known(name: str) -> bool:
    return _plain(name) in _KNOWN


def json_paths(keys: Iterable[str]) -> list[str]:
    """Return the paths at which objects with these top-level keys may hold a field. No path holds a quote."""
    keys = set(keys)
    return [*filter(is_known, sorted(keys)), *("/".join(path) for path in _NESTED if path[0] in keys)]


def missing_fields(names: Iterable[str]) -> list[str]:
    """Return, in words, what a format with these names lacks."""
    plain = set(map(_plain, names))
    return [words for words, fields in _NEEDED.items() if all(plain.isdisjoint(_PLAIN_NAMES[each]) for each in fields)]


def select_fields(values: Mapping[str, str], source: str) -> str:
    """Return a query that gives the columns that `_requests_in` of sql/requests.sql takes.

    `values` has an SQL expression over the query `source` for each name. Where a field has several of its names, the
    first whose value is of use in that line is taken.
    """

    def column(field: str) -> str:
        macro, kind = _CONVERSIONS.get(field, ("_given", "varchar"))
        found = (value for wanted in _PLAIN_NAMES[field] for name, value in values.items() if _plain(name) == wanted)
        return f"coalesce({''.join(f'{macro}({value}), ' for value in found)}null)::{kind} as {field}"

    columns = ", ".join(map(column, _NAMES))
    return f"with _named as (select file, number, has_whole_urls, {columns} from ({source})) from _fields_in('_named')"
