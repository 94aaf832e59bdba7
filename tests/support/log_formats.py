"""Writers of one request in each log format, after the vendors' documentation, and of what is put around a line."""

import json
from datetime import UTC, datetime, timedelta, timezone
from typing import NamedTuple
from urllib.parse import quote

from tests.support.logs import BING, BROWSER, GOOGLE, START

PROXY = "10.0.0.1"
IIS_FIELDS = (
    "date time s-ip cs-method cs-uri-stem cs-uri-query c-ip cs(User-Agent) cs(Referer) cs-host sc-status sc-bytes"
)
CLOUDFRONT_FIELDS = (
    "date time x-edge-location sc-bytes c-ip cs-method cs(Host) cs-uri-stem sc-status cs(Referer) cs(User-Agent) "
    "cs-uri-query cs(Cookie) x-host-header x-forwarded-for"
)


class Request(NamedTuple):
    when: datetime
    address: str
    host: str
    method: str
    target: str
    status: int
    size: int
    agent: str  # This is empty if the header was not sent.


def requests(count):
    """Return requests whose values are awkward for one format or another."""
    agents = [
        "",
        GOOGLE,
        BING,
        BROWSER,
        "WordPress/6.7; https://a.test",
        'Caf\u00e9bot/1 "a\\b" 100% | (+me@a.test)',
        "curl/8",
    ]
    targets = ["/", "/robots.txt", "/a%20b.png", "/private/x?q=a+b&r=%2F", "/caf\u00e9", "/?p=1"]
    return [
        Request(
            START + timedelta(seconds=n * n),
            ("192.0.2.1", "2001:db8::1", "198.51.100.7", "2001:db8:1:2:3:4:5:6")[n % 4],
            "ab"[n // 3 % 2] + ".test",
            "HEAD" if n % 9 == 8 else "GET",
            targets[n % 6],
            (200, 200, 404, 301, 503)[n % 5],
            n * 37,
            agents[n % 7],
        )
        for n in range(count)
    ]


def _escaped(text):
    return "".join(chr(byte) if byte < 127 and byte not in b'"\\' else f"\\x{byte:02X}" for byte in text.encode())


def _local(r):
    return r.when.astimezone(timezone(timedelta(hours=-5)))


def _iso(r):
    return f"{r.when.astimezone(UTC):%Y-%m-%dT%H:%M:%S.%f}Z"


def _port(r):
    return 1024 + r.size % 60_000


def combined(r):
    time, request = f"{_local(r):%d/%b/%Y:%H:%M:%S %z}", f"{r.method} {_escaped(r.target)} HTTP/1.1"
    return f'{r.host}:443 {r.address} - - [{time}] "{request}" {r.status} {r.size} "-" "{_escaped(r.agent) or "-"}"'


def caddy(r):
    request = {"remote_ip": PROXY, "remote_port": "4133", "client_ip": r.address, "method": r.method, "host": r.host}
    request |= {"uri": r.target, "headers": {"User-Agent": [r.agent]} if r.agent else {}}
    start = {"level": "info", "ts": r.when.timestamp(), "logger": "http.log.access.log0", "msg": "handled request"}
    return json.dumps(start | {"request": request, "bytes_read": 0, "size": r.size, "status": r.status})


def old_caddy(r):
    address = f"[{r.address}]" if ":" in r.address else r.address
    request = {"remote_addr": f"{address}:{_port(r)}", "method": r.method, "host": f"{r.host}:8443", "uri": r.target}
    request["headers"] = {"User-Agent": [r.agent]}
    return json.dumps({"ts": r.when.timestamp() * 1000, "request": request, "size": r.size, "status": r.status})


def nginx_json(r):
    values = {"time_local": f"{_local(r):%d/%b/%Y:%H:%M:%S %z}", "remote_addr": PROXY, "host": r.host}
    values |= {"request": f"{r.method} {r.target} HTTP/1.1", "status": str(r.status), "body_bytes_sent": str(r.size)}
    values |= {"bytes_sent": "999", "http_user_agent": r.agent, "http_x_forwarded_for": f"{r.address}, 10.0.0.2"}
    return json.dumps(values, ensure_ascii=False)


def renamed_json(r):
    path, _, query = r.target.partition("?")
    values = {"@timestamp": _local(r).isoformat(), "clientIp": r.address, "vhost": r.host, "method": r.method}
    values |= {
        "path": path,
        "query_string": query,
        "statusCode": r.status * 1.0,
        "bytes": r.size * 1.0,
        "userAgent": r.agent,
    }
    return json.dumps(values | {"time": "0.003", "xff": "203.0.113.9"})


def traefik(r):
    values = {"ClientAddr": f"{PROXY}:4133", "ClientHost": r.address, "DownstreamContentSize": r.size}
    values |= {"DownstreamStatus": r.status, "OriginStatus": 0, "RequestHost": r.host, "RequestMethod": r.method}
    values |= {"RequestPath": r.target, "StartUTC": _iso(r), "level": "info", "msg": "", "time": "2026-04-01T00:00:00Z"}
    return json.dumps(values | ({"request_User-Agent": r.agent} if r.agent else {}))


def cloudflare(time):
    def write(r):
        values = {"ClientIP": r.address, "ClientRequestHost": r.host, "ClientRequestMethod": r.method}
        values |= {"ClientRequestURI": r.target, "ClientRequestUserAgent": r.agent, "EdgeResponseBytes": r.size + 300}
        values |= {"EdgeResponseBodyBytes": r.size, "EdgeResponseStatus": r.status, "EdgeStartTimestamp": time(r)}
        return json.dumps(values)

    return write


def iis(r):
    path, _, query = r.target.partition("?")
    agent = r.agent.replace(" ", "+") or "-"
    start = f"{r.when:%Y-%m-%d %H:%M:%S} 10.0.0.4 {r.method} {path} {query or '-'}"
    return f"{start} {r.address} {agent} - {r.host} {r.status} {r.size}"


def cloudfront(r):
    path, _, query = r.target.replace("%", "%25").partition("?")
    values = [f"{r.when:%Y-%m-%d}", f"{r.when:%H:%M:%S}", "FRA2", r.size, r.address, r.method, "d1.cloudfront.test"]
    values += [path, r.status, "-", quote(r.agent, "/()+;:,@") or "-", query or "-", "-", r.host, "-"]
    return "\t".join(map(str, values))


def classic_balancer(r):
    scheme, port = ("https", 443) if r.size % 2 else ("http", 80)
    request = f"{r.method} {scheme}://{r.host}:{port}{_escaped(r.target)} HTTP/1.1"
    start = f"{_iso(r)} lb {r.address}:{_port(r)} - -1 -1 -1 {r.status} - 34 {r.size}"
    return f'{start} "{request}" "{_escaped(r.agent) or "-"}" - -'


def application_balancer(r):
    return (
        f'h2 {classic_balancer(r).replace(" lb ", " app/lb/50dc ")} arn:aws:x "Root=1-58" "-" "-" 0 {_iso(r)} "forward"'
    )


def apache_custom(r):
    start = f"{_local(r):%Y-%m-%d %H:%M:%S}.000 -0500|{r.host}|{r.address}|{r.method}|{_escaped(r.target)}"
    return f"{start}|{r.status}|{_escaped(r.agent) or '-'}|{r.size or '-'}"


def nginx_custom(r):
    start = f"{_local(r).isoformat()} {r.status} {r.address} https://{r.host}{_escaped(r.target)} {r.method}"
    return f'{start} 10.0.0.8:80, 10.0.0.9:80 {r.size} ua="{_escaped(r.agent) or "-"}"'


# These are the values of --log-format for the two custom formats, as they stand in a configuration.
APACHE_FORMAT = 'LogFormat "%{%F %T}t.%{msec_frac}t %{%z}t|%v|%a|%m|%U%q|\\\n%>s|%{User-agent}i|%b" piped'
NGINX_FORMAT = """log_format timed '$time_iso8601 $status $remote_addr $scheme://$host$request_uri '  # who's asking
    '${request_method} $upstream_addr ' "$body_bytes_sent ua=\\"$http_user_agent\\"";"""

# Each format has its writer, and the lines that begin its file.
FORMATS = {
    "combined": (combined, []),
    "Caddy": (caddy, []),
    "Caddy before 2.5": (old_caddy, []),
    "nginx JSON": (nginx_json, []),
    "renamed JSON": (renamed_json, []),
    "Traefik": (traefik, []),
    "Cloudflare unixnano": (cloudflare(lambda r: int(r.when.timestamp()) * 10**9), []),
    "Cloudflare unix": (cloudflare(lambda r: int(r.when.timestamp())), []),
    "Cloudflare rfc3339": (cloudflare(lambda r: f"{r.when:%Y-%m-%dT%H:%M:%SZ}"), []),
    "IIS": (iis, ["#Software: Microsoft Internet Information Services 10.0", f"#Fields: {IIS_FIELDS}"]),
    "CloudFront": (cloudfront, ["#Version: 1.0", f"#Fields: {CLOUDFRONT_FIELDS}"]),
    "Classic Load Balancer": (classic_balancer, []),
    "Application Load Balancer": (application_balancer, []),
    "Apache custom": (apache_custom, []),
    "nginx custom": (nginx_custom, []),
}
_STAMP = "2026-04-01T10:00:00.123456789Z"
WRAPPERS = {
    "none": lambda line: line,
    "RFC 3164": "<190>Apr  1 10:00:00 web nginx: {}".format,
    "RFC 5424": '<190>1 2026-04-01T10:00:00.003Z web nginx 77 - [a@1 b="c \\] d"][e@2] \ufeff{}'.format,
    "rsyslog": "2026-04-01T10:00:00.123456+02:00 web.test nginx[77]: {}".format,
    "journalctl": "Apr 01 10:00:00 web caddy[77]: {}".format,
    "journalctl JSON": lambda line: json.dumps({"_PID": "77", "MESSAGE": line}),
    "compose": "web-1  | {}".format,
    "compose with colours and times": f"\x1b[36mweb_1  |\x1b[0m {_STAMP} {{}}".format,
    "json-file": lambda line: json.dumps({"log": f"{line}\n", "stream": "stdout", "time": _STAMP}),
    "CRI": f"{_STAMP} stdout F {{}}".format,
    "timestamps": f"{_STAMP} {{}}".format,
    "Heroku": f"{_STAMP} app[web.1]: {{}}".format,
    "aws logs tail": f"{_STAMP} ecs/web/{'0a' * 16} {{}}".format,
    "kubectl": f"[pod/web-7d4b9/nginx] {_STAMP} {{}}".format,
}


def log_of(name, some_requests, wrapper="none"):
    write, header = FORMATS[name]
    return "".join(f"{WRAPPERS[wrapper](line)}\n" for line in [*header, *map(write, some_requests)])
