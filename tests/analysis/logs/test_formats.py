"""The same requests give the same figures, in whichever format they were logged."""

import http.client
import json
from collections import Counter
from itertools import product

import pytest

from raycrawl import BadInput
from raycrawl.analysis.logs.outline import sections
from raycrawl.analysis.logs.reading import lines
from raycrawl.analysis.logs.reading.access_log import AccessLog
from tests.support import log_formats
from tests.support.log_formats import APACHE_FORMAT, FORMATS, NGINX_FORMAT, WRAPPERS, log_of, requests
from tests.support.logs import BING, figures, line
from tests.support.nginx import nginx

FLAGS = ["--log-format", APACHE_FORMAT, "--log-format", NGINX_FORMAT]
ROBOTS = "User-agent: *\nDisallow: /private\nDisallow: /caf\u00e9\nDisallow: /a%20b\nCrawl-delay: 100000\n"
_STORED = """
    select moment, address, agent, site, method::varchar, path, status, bytes, is_referred
    from _requests join _client_texts using (client) left join _url_texts using (url)"""


def read(folder, texts, *formats, warn=pytest.fail):
    paths = [folder / f"{place}.log" for place in range(len(texts))]
    for path, text in zip(paths, texts, strict=True):
        path.write_text(text)
    log = AccessLog(10**9, None, formats)
    log.read(list(map(str, paths)), warn)
    return log


def stored(log):
    """Return all that is kept of the requests, from which every figure is worked out."""
    return Counter(tuple(row.values()) for row in log.records(_STORED))


def test_every_format_behind_every_prefix_gives_the_same_requests(tmp_path):
    sent = requests(42)
    texts = [log_of(name, sent, wrapper) for name, wrapper in product(FORMATS, WRAPPERS)]
    log = read(tmp_path, texts, APACHE_FORMAT, NGINX_FORMAT)
    sites = log.counts("select host, hash(host) % 4294967296 from unnest(['a.test', 'b.test']) t(host)")
    expected = [
        (r.when.timestamp(), r.address, r.agent or "-", sites[r.host], r.method, r.target, r.status, r.size, False)
        for r in sent
    ]
    assert log.examples == []
    assert stored(log) == dict.fromkeys(expected, len(texts))


def test_files_of_all_formats_give_the_figures_of_one_combined_log(tmp_path, study):
    sent = requests(42 * len(FORMATS))
    expected = study([log_of("combined", sent)], robots=ROBOTS)
    for place, name in enumerate(FORMATS):
        (tmp_path / name).write_text(log_of(name, sent[42 * place : 42 * (place + 1)]))
    assert figures(*(tmp_path / name for name in FORMATS), *FLAGS, "--robots", tmp_path / "robots.txt") == expected
    google = expected["crawlers"]["Googlebot"]
    assert (google["requests"], google["forbidden_requests"], google["addresses"]) == (90, 45, 4)


@pytest.mark.benchmark
@pytest.mark.parametrize("name", FORMATS)
def test_each_format_alone_gives_the_same_figures(name, study):
    sent, flags = requests(420), {"Apache custom": FLAGS[:2], "nginx custom": FLAGS[2:]}.get(name, [])
    assert study([log_of(name, sent)], *flags, robots=ROBOTS) == study([log_of("combined", sent)], robots=ROBOTS)


def test_a_real_nginx_logs_the_same_requests_in_five_formats(tmp_path):
    names = (
        "time_iso8601 remote_addr host request_method request_uri status body_bytes_sent http_referer http_user_agent"
    )
    usual = json.dumps({name: f"${name}" for name in names.split()})
    formats = {
        "vhost": """'$host $remote_addr - $remote_user [$time_local] "$request" $status $body_bytes_sent '
            '"$http_referer" "$http_user_agent"'""",
        "json": f"escape=json '{usual}'",
        "unescaped": f"'{usual}'",
        "tabs": r"'$time_local\t$http_user_agent\t$http_referer\t$request\t' "
        r"'$status\t$body_bytes_sent\t$host\t$remote_addr'",
        "short": """escape=json '{"t":"$time_local","a":"$remote_addr","h":"$host","r":"$request","s":$status,'
            '"b":$body_bytes_sent,"f":"$http_referer","u":"$http_user_agent"}'""",
    }
    directives = {name: f"log_format {name} {text};" for name, text in formats.items()}
    (tmp_path / "index.html").write_text("page")
    more = "".join(f"{directive} access_log {name}.txt {name};" for name, directive in directives.items())
    with nginx(tmp_path, tmp_path, more) as port:
        for r in requests(14):
            connection = http.client.HTTPConnection("127.0.0.1", port)
            headers = {"Host": r.host} | ({"User-Agent": r.agent.encode(), "Referer": "/"} if r.agent else {})
            connection.request(r.method, r.target.replace("\u00e9", "e"), headers=headers)
            connection.getresponse().read()
            connection.close()
    texts = [(tmp_path / f"{name}.txt").read_text() for name in formats]
    found = stored(read(tmp_path, texts, directives["tabs"], directives["short"]))
    assert list(found.values()) == [len(formats)] * 14
    assert Counter((row[2], row[8]) for row in found) == Counter((r.agent or "-", bool(r.agent)) for r in requests(14))


def test_fields_lines_hold_until_the_next_one_and_across_batches(tmp_path, monkeypatch):
    monkeypatch.setattr(lines, "_BLOCK_BYTES", 1)
    monkeypatch.setattr(lines, "_FIRST_BLOCKS", 1)
    first, second = requests(2)
    text = log_of("IIS", [first]) + log_of("CloudFront", [second] * 2000) + log_of("IIS", [first])
    text += (
        '#Fields: c-ip date time cs-uri sc-status cs(User-Agent)\n::1 2026-03-01 00:00:00 /?a 200 "a + b"\n::1 cut\n'
    )
    log = read(tmp_path, [text])
    found = {(row[1], row[2], row[5]): count for row, count in stored(log).items()}
    assert found == {
        (first.address, "-", "/"): 2,
        (second.address, second.agent, "/robots.txt"): 2000,
        ("::1", "a + b", "/?a"): 1,
    }
    assert (log.lines, log.unreadable) == (2004, 1)


def test_other_lines_are_counted_however_many_come_first(tmp_path, monkeypatch):
    monkeypatch.setattr(lines, "_BLOCK_BYTES", 1)
    monkeypatch.setattr(lines, "_FIRST_BLOCKS", 1)
    (sent,) = requests(1)
    others = ["2026/03/01 00:00:00 [notice] 1#1: start", '{"level":"info","ts":1772323200.1,"msg":"serving"}', '{"ts":']
    others.append(log_formats.caddy(sent).replace("http.log.access", "http.log.error"))
    mixed = [*["ready"] * 20_000, *others, log_formats.caddy(sent), log_formats.combined(sent), ""]
    warnings = []
    texts = ["".join(f"web-1  | {line}\n" for line in mixed), "db-1  | ready\n"]
    log = read(tmp_path, texts, warn=warnings.append)
    assert (list(stored(log).values()), log.lines, log.unreadable) == ([2], 20_007, 20_005)
    assert ["1.log has no request" in warning for warning in warnings] == [True]


def test_a_request_that_the_server_could_not_read_counts_without_a_url(tmp_path):
    texts = [
        'http 2026-03-01T00:00:00.000000Z app/lb/5 192.0.2.1:9 - -1 -1 -1 400 - 0 7 "- http://lb.test:80- -" "-" - -',
        '{"msec":"1772323200.000","remote_addr":"192.0.2.1","request":"\\u0016\\u0003","status":"400","size":"7"}',
        '192.0.2.1 - - [01/Mar/2026:00:00:00 +0000] "\\x16\\x03" 400 7 "-" "-"',
    ]
    ((row, count),) = stored(read(tmp_path, texts)).items()
    assert (row[4:8], count) == (("other", None, 400, 7), 3)


def test_caddys_console_format_and_envoys_json_give_what_a_combined_line_gives(tmp_path):
    console = (
        '\t\x1b[34mINFO\x1b[0m\thttp.log.access.log0\thandled request\t{"request": {"remote_ip": "192.0.2.1", '
        '"method": "GET", "host": "a.test", "uri": "/?a", "headers": {"User-Agent": ["b"]}}, "size": 7, "status": 200}'
    )
    texts = [
        'a.test 192.0.2.1 - - [01/Mar/2026:00:00:00 +0000] "GET /?a HTTP/1.1" 200 7 "-" "b"',
        f"web-1  | 2026/03/01 00:00:00.000{console}",
        f"1.7723232e+09{console}",
        '{"start_time":"2026-03-01T00:00:00.000Z","method":"GET","path":"/?a","response_code":200,"bytes_sent":7,'
        '"user_agent":"b","authority":"a.test","downstream_remote_address":"192.0.2.1:5555","x_forwarded_for":null}',
    ]
    assert list(stored(read(tmp_path, texts)).values()) == [4]


def test_whole_seconds_in_one_file_are_no_breach_because_another_has_fractions(study):
    exact = {"ts": 1772323300.5, "client_ip": "192.0.2.1", "uri": "/", "status": 200, "user_agent": BING}
    logged = [line(0, agent=BING), line(2, agent=BING)] + [f"{json.dumps(exact)}\n"] * 2
    assert study(logged, robots="User-agent: *\nCrawl-delay: 2.5")["crawlers"]["bingbot"]["crawl_delay_breaches"] == 1


def test_a_log_without_user_agents_or_sizes_says_so(study):
    found = study(["#Fields: date time c-ip cs-uri-stem sc-status\n2026-03-01 00:00:00 192.0.2.1 / 200\n"])
    assert found["requests_without_agent"] == 1
    dates = dict.fromkeys(["began", "ended"], requests(1)[0].when)
    _, agents, sizes = sections(found | dates | {"crawlers": []}, 10, {})[0].blocks
    assert ("no user agent" in agents, "no sizes" in sizes) == (True, True)


@pytest.mark.parametrize(
    ("text", "cause"), [("x\n", "0.log .*no line matches"), (log_of("IIS", requests(1)), "^no line")]
)
def test_a_format_that_no_line_matches_is_an_error(tmp_path, text, cause):
    with pytest.raises(BadInput, match=f"{cause}.* --log-format"):
        read(tmp_path, [text], NGINX_FORMAT)
