"""A crawl as a process of its own: what its browser can reach, where it runs, and that it ends with the crawl."""

import json
import re
import shutil
import socket
import subprocess
import tempfile
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from raycrawl.processing.browser.launch import find_browser
from tests.support.apps import app, data, needs_browser, script, shell
from tests.support.jobs import NO_DELAYS, ON_LOOPBACK, PATIENCE, column, command, job, rows, run_process
from tests.support.paper_crawl import prose
from tests.support.processes import Crawl, family, free_port, until
from tests.support.ray_cluster import RayCluster
from tests.support.server import Server, redirect, response, robots

pytestmark = [needs_browser, pytest.mark.cluster]

DELAY = 0.1

# Each way is tried on TARGETS, which the page may not reach. The ways that no page may use are also tried on /open.
ESCAPES = """
const attempt = action => { try { Promise.resolve(action()).catch(() => {}); } catch {} };
const add = (tag, properties) => document.body.appendChild(Object.assign(document.createElement(tag), properties));
const inWorker = code => new Worker(URL.createObjectURL(new Blob([code], {type: "text/javascript"})));
const guarded = {
  fetch: url => fetch(url),
  post: url => fetch(url, {method: "POST", body: "x", mode: "no-cors"}),
  xhr: url => { const request = new XMLHttpRequest(); request.open("GET", url); request.send(); },
  script: url => add("script", {src: url}),
  module: url => import(url),
  stylesheet: url => add("link", {rel: "stylesheet", href: url}),
  frame: url => add("iframe", {src: url}),
  worker: url => inWorker(`fetch("${url}"); importScripts("${url}")`),
  redirect: url => fetch("/redirect?" + url),
};
const banned = {
  put: url => fetch(url, {method: "PUT"}),
  delete: url => fetch(url, {method: "DELETE"}),
  beacon: url => navigator.sendBeacon(url, "x"),
  image: url => add("img", {src: url}),
  video: url => add("video", {src: url, autoplay: true}),
  font: url => new FontFace("f", `url(${url})`).load(),
  events: url => new EventSource(url),
  socket: url => new WebSocket(url.replace("http", "ws")),
  workerSocket: url => inWorker(`new WebSocket("${url.replace("http", "ws")}")`),
  transport: url => new WebTransport(url.replace("http", "https")),
  popup: url => window.open(url),
  download: url => add("a", {href: url, download: "x", ping: url}).click(),
  prefetch: url => add("link", {rel: "prefetch", href: url}),
  preconnect: url => add("link", {rel: "preconnect", href: url}),
  lookup: url => add("link", {rel: "dns-prefetch", href: url}),
  speculation: url => add("script", {type: "speculationrules", text: JSON.stringify({prefetch: [{urls: [url]}]})}),
  serviceWorker: url => navigator.serviceWorker.register(url),
  form: url => { add("iframe", {name: url}); add("form", {action: url, method: "post", target: url}).submit(); },
};
for (const [name, way] of Object.entries({...guarded, ...banned}))
  for (const target of name in banned ? [...TARGETS, location.origin + "/open"] : TARGETS)
    attempt(() => way(target + "/" + name));
attempt(async () => {
  const iceServers = ICE_SERVERS.map(urls => ({urls, username: "u", credential: "c"}));
  const connection = new RTCPeerConnection({iceServers});
  connection.createDataChannel("x");
  await connection.setLocalDescription();
});
attempt(() => add("iframe", {src: SECRET_FILE}));
attempt(async () => add("p", {textContent: await (await fetch(SECRET_FILE)).text()}));
fetch("/graphql", {method: "POST", headers: {"Content-Type": "application/json", "X-HTTP-Method-Override": "DELETE"},
                   body: '{"query": "{text}"}'})
  .then(response => response.json()).then(({text}) => add("p", {textContent: text}));
"""


@pytest.fixture
def open_folder():
    """A folder that the browser's user can read too."""
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        Path(name).chmod(0o755)
        yield Path(name)


def job_file(folder, seed, **settings):
    (folder / "job.yaml").write_text(json.dumps(ON_LOOPBACK | NO_DELAYS | {"seeds": seed} | settings))
    return folder / "job.yaml"


@pytest.mark.skipif(not shutil.which("strace"), reason="strace is not installed")
def test_a_page_that_tries_every_way_out_reaches_nothing_forbidden(server, out, tmp_path, open_folder):
    (open_folder / "secret.html").write_text("a local secret")
    with Server(port=free_port(), address="127.0.0.2") as private, socket.socket(type=socket.SOCK_DGRAM) as udp:
        udp.bind(("127.0.0.2", private.port))
        # The seed is given by its address, so that its page is a secure context, which has every API.
        home = server.url("127.0.0.1", "")
        targets = [home + "/private", server.url("cdn.test", "/private"), private.url("127.0.0.2", "")]
        targets.append(private.url("inside.test", ""))
        constants = {
            "TARGETS": targets,
            "ICE_SERVERS": [f"stun:127.0.0.2:{private.port}", f"turn:127.0.0.2:{private.port}?transport=tcp"],
            "SECRET_FILE": (open_folder / "secret.html").as_uri(),
        }
        source = "".join(f"const {name} = {json.dumps(value)};" for name, value in constants.items()) + ESCAPES
        forbidding = robots("User-agent: *\nDisallow: /private")
        routes = {"/": shell(), "/app.js": script(source), "/graphql": data({"text": prose("answer")})}
        server.add("127.0.0.1", routes | {"/robots.txt": forbidding})
        server.add("cdn.test", {"/robots.txt": forbidding})
        server.add("127.0.0.1", {f"/redirect?{url}/redirect": redirect(url + "/redirect", 307) for url in targets})
        hosts = {"cdn.test": "127.0.0.1", "inside.test": "127.0.0.2"}
        settings = {"network.allow": ["127.0.0.1/32"], "network.hosts": hosts, "politeness.delay": DELAY}
        # With `max_depth`, the links and frames that the page has added are not crawled as pages.
        settings |= {"politeness.address_delay": DELAY / 2, "limits.max_depth": 0}
        trace = ["strace", "-f", "-qq", "-e", "trace=connect,sendto,sendmsg,sendmmsg", "-s0", "-o", tmp_path / "calls"]
        crawl = command("crawl", job_file(tmp_path, home, **settings), "--out", out)
        done = subprocess.run([*trace, "--seccomp-bpf", *crawl], capture_output=True, text=True, timeout=PATIENCE)
        assert done.returncode == 0, done.stderr
        udp.setblocking(False)
        with pytest.raises(BlockingIOError):
            udp.recv(1)
        assert private.connections == []

    ((text,),) = rows(out, "select text from pages where rendered")
    assert (prose("answer") in text, "a local secret" in text) == (True, False)
    assert Counter((hit.method, hit.path.partition("?")[0]) for hit in server.hits) == {
        ("GET", "/robots.txt"): 2,
        ("GET", "/"): 1,
        ("GET", "/app.js"): 1,
        ("GET", "/redirect"): len(targets),
        ("POST", "/graphql"): 1,
    }
    (post,) = (hit for hit in server.hits if hit.method == "POST")
    assert (post.body, "x-http-method-override" in post.headers) == (b'{"query": "{text}"}', False)
    assert (server.least_rest() >= DELAY, server.least_gap() >= DELAY / 2) == (True, True)
    assert column(out, "select url from fetches") == sorted(server.url(hit.host, hit.path) for hit in server.hits)
    assert {hit.headers["user-agent"].partition("/")[0] for hit in server.hits} == {"raycrawl"}

    calls = (tmp_path / "calls").read_text()
    contacted = set(re.findall(r'_port=htons\((\d+)\),[^}]*?(?:inet_addr\(|AF_INET6, )"([^"]+)"', calls))
    assert (str(server.port), "127.0.0.1") in contacted
    own = ("127.0.0.1", "::ffff:127.0.0.1", "::1")  # Ray's processes talk to each other there.
    assert {(port, address) for port, address in contacted if port == "53" or address not in own} == set()


def browsers_of(process):
    found = []
    for member in family(process):
        with suppress(psutil.Error):
            if "chrom" in member.name():
                found.append(member)
    return found


def test_no_browser_outlives_a_crawl_that_is_killed_while_a_page_loops(server, out, tmp_path):
    looping = "const request = new XMLHttpRequest(); request.open('GET', '/began', false); request.send(); for (;;);"
    server.add("a.test", {"/": shell(looping), "/began": response()})
    with Crawl(tmp_path / "log", job_file(tmp_path, server.url("a.test")), "--out", out) as crawl:
        crawl.until(lambda: "/began" in server.paths("a.test"))
        browsers = browsers_of(crawl.process)
        assert len(browsers) > 1
        assert [each for each in browsers if each.uids().effective == 0 or "--no-sandbox" in each.cmdline()] == []
        crawl.process.kill()
        until(lambda: not any(map(is_alive, browsers)), 30)


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def test_a_node_without_a_browser_leaves_the_shells_to_one_that_has_it(server, out, tmp_path, open_folder):
    (open_folder / "rare-browser").write_text(f'#!/bin/sh\nexec "{find_browser(job())}" "$@"\n')
    (open_folder / "rare-browser").chmod(0o755)
    hosts = [f"site{number}.test" for number in range(6)]
    for host in hosts:
        server.add(host, app({"/": ["/1", "/2"], "/1": [], "/2": []}))
    file = job_file(tmp_path, list(map(server.url, hosts)), **{"render.browser": "rare-browser"})
    with RayCluster() as cluster:
        cluster.add_node(PATH=f"{open_folder}:{cluster.environment['PATH']}")
        done = run_process("crawl", file, "--out", out, "--address", cluster.address, env=cluster.environment)
    assert done.returncode == 0, done.stderr
    assert rows(out, "select count(*), count_if(rendered) from pages") == [(18, 18)]
    assert [server.paths(host).count("/app.js") for host in hosts] == [1] * 6
