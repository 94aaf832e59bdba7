"""The client and the virtual host, wherever a server logs them."""

import pytest

from raycrawl.analysis.logs.crawler_names import CustomNames, name_clients
from raycrawl.analysis.logs.reading.access_log import AccessLog
from tests.support.logs import line

CLIENT, PROXY = "192.0.2.1", "10.0.0.1"
COMBINED = '"-" "agent/1"'

# Each form has what comes before the time, what comes after the size, and the client and the site that those name.
FORMS = [
    (f"{PROXY} - -", f'{COMBINED} "{CLIENT}, 198.51.100.7"', CLIENT, ""),
    ("127.0.0.1 - -", f'{COMBINED} "{CLIENT}"', CLIENT, ""),
    ("::1 - -", f'{COMBINED} "{CLIENT},10.0.0.2" rt=0.1', CLIENT, ""),
    ("unix: - -", f'{COMBINED} "unknown, 192.168.1.5, {CLIENT}:50123, 10.0.0.2"', CLIENT, ""),
    ("172.18.0.2 - -", f'{COMBINED} "[2001:DB8::1]:50123, 10.0.0.2"', "2001:db8::1", ""),
    ("fd00::2 - -", f'{COMBINED} rt=0.1 ua="203.0.113.9" xff="2001:db8::1, 10.0.0.2"', "2001:db8::1", ""),
    (f"{PROXY} - -", f"{COMBINED} 0.003 {CLIENT}, 198.51.100.7", CLIENT, ""),
    (f"{PROXY} - -", f'{COMBINED} "10.7.7.7, 10.0.0.2"', "10.7.7.7", ""),
    (f"{PROXY} - -", f'"{CLIENT}" {COMBINED}', CLIENT, ""),
    (f"{CLIENT} - -", f'"-" {COMBINED}', CLIENT, ""),
    (f"10.9.9.9, {CLIENT} - -", COMBINED, CLIENT, ""),
    (f"{CLIENT},198.51.100.7 {PROXY} - -", COMBINED, CLIENT, ""),
    (f"{CLIENT} {PROXY} - -", COMBINED, CLIENT, ""),
    (f"{PROXY} {CLIENT}, 198.51.100.7 - -", COMBINED, CLIENT, ""),
    (f"- {PROXY} - -", COMBINED, PROXY, ""),
    # Anyone can send the header, and a backend is no client.
    (f"{CLIENT} - -", f'{COMBINED} "203.0.113.9"', CLIENT, ""),
    ("172.32.0.1 - -", f'{COMBINED} "203.0.113.9"', "172.32.0.1", ""),
    (f"{PROXY} - -", f'{COMBINED} "-"', PROXY, ""),
    (f"{PROXY} - -", f'{COMBINED} "-" "10.0.0.9" TLSv1.3', PROXY, ""),
    (f"{PROXY} - -", f'{COMBINED} "203.0.113.9:8080"', PROXY, ""),
    (f"{PROXY} - -", '"-" "Chrome/120.0.0.0 203.0.113.9 b.test"', PROXY, ""),
    (f"{CLIENT} a.test -", COMBINED, CLIENT, "a.test"),
    ("2001:db8::1 A.test:8080 jo", COMBINED, "2001:db8::1", "a.test"),
    (f"{CLIENT} a.test - jo", COMBINED, CLIENT, "a.test"),
    (f"{CLIENT} 203.0.113.9 -", COMBINED, CLIENT, "203.0.113.9"),
    (f"a.test {CLIENT} -", COMBINED, CLIENT, "a.test"),
    (f"a.test:443 {PROXY} - -", f'{COMBINED} "{CLIENT}"', CLIENT, "a.test"),
    (f"203.0.113.9:80 {PROXY} - -", COMBINED, PROXY, "203.0.113.9"),
    ("a.test client.test - -", COMBINED, "client.test", "a.test"),
    (f"{CLIENT} - -", f"{COMBINED} a.test", CLIENT, "a.test"),
    (f"{CLIENT} - -", f'{COMBINED} upstream="b.test" host=a.test', CLIENT, "a.test"),
    (f"{PROXY} - -", f'{COMBINED} "{CLIENT}" "a.test" 0.1', CLIENT, "a.test"),
    (f"{CLIENT} - -", f'"a.test" {COMBINED}', CLIENT, "a.test"),
    (f"{CLIENT} identity jo.ann", COMBINED, CLIENT, ""),
]


def test_each_form_names_its_client_and_its_site(tmp_path):
    path = tmp_path / "access.log"
    path.write_text(
        "".join(
            f'{head} [01/Mar/2026:00:00:00 +0000] "GET / HTTP/1.1" 200 {size} {tail}\n'
            for size, (head, tail, _, _) in enumerate(FORMS)
        )
    )
    log = AccessLog(10**9, None)
    log.read([str(path)], pytest.fail)
    name_clients(log, CustomNames([], []))
    log.run("create table sites as select unnest(?) as host", list({site for *_, site in FORMS}))
    found = log.records("""
        select bytes, address, host, agent from _requests join _clients using (client)
        left join sites on hash(host) % 4294967296 = site order by bytes""")
    assert [(*FORMS[row["bytes"]][:2], row["address"], row["host"]) for row in found] == FORMS
    assert {row["agent"][:7] for row in found} == {"agent/1", "Chrome/"}


def test_clients_behind_a_proxy_and_sites_after_the_client_are_counted(study):
    lines = [
        line(n, address=PROXY).replace(" - - ", f" {'ab'[n % 2]}.test jo ")[:-1] + f' "192.0.2.{n}, 198.51.100.7"\n'
        for n in range(3)
    ]
    found = study(lines)
    assert (found["all_clients"]["addresses"], found["sites"]) == (3, 2)


@pytest.mark.parametrize(
    ("paths", "sites"), [(["http://a.test/", "http://b.test/"], 2), (["/", "/", "http://b.test/"], 1)]
)
def test_whole_urls_name_sites_only_where_they_are_the_rule(tmp_path, paths, sites):
    (tmp_path / "access.log").write_text("".join(line(path=path) for path in paths))
    log = AccessLog(10**9, None)
    log.read([str(tmp_path / "access.log")], pytest.fail)
    assert log.value("select count(distinct site) from _requests") == sites
