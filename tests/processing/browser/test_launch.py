"""How the browser is found, confined and ended."""

import asyncio
import os
import re
import select
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil
import pytest

from raycrawl.processing.browser.browser import BrowserUnavailable
from raycrawl.processing.browser.launch import find_browser
from tests.processing.browser.support import Renderer, Site, needs, page, processes, renderers, slow, text
from tests.support.jobs import ROOT, job
from tests.support.processes import family, until

EVERY_WAY_OUT = """
    const attempt = (action) => { try { Promise.resolve(action()).catch(() => {}) } catch {} };
    for (const host of ['127.0.0.1', 'localhost', 'b.test']) {
        const address = `${host}:PORT`, url = `http://${address}/`;
        const common = `
            for (const action of [() => fetch('${url}'), () => new WebSocket('ws://${address}'),
                () => new WebSocket('wss://${address}'), () => new WebTransport('https://${address}').ready,
                () => new EventSource('${url}'), () => importScripts('${url}')]) (${attempt})(action)`;
        const script = URL.createObjectURL(new Blob([common]));
        attempt(() => eval(common));
        attempt(() => new Worker(script));
        attempt(() => new SharedWorker(script));
        attempt(() => navigator.serviceWorker.register('/worker.js'));
        attempt(() => navigator.sendBeacon(url));
        attempt(() => fetch(url, {keepalive: true}));
        attempt(() => fetchLater(url));
        attempt(() => open(url));
        attempt(async () => {
            const turn = (kind) => ({urls: `turn:${address}?transport=${kind}`, username: 'a', credential: 'a'});
            const fresh = document.body.appendChild(document.createElement('iframe')).contentWindow;
            const Peer = window.RTCPeerConnection ?? fresh.RTCPeerConnection ?? fresh.webkitRTCPeerConnection;
            show('WebRTC:' + Boolean(Peer));
            const peer = new Peer({iceServers: [{urls: `stun:${address}`}, turn('udp'), turn('tcp')]});
            peer.createDataChannel('');
            await peer.setLocalDescription();
        });
        const links = ['preconnect', 'dns-prefetch', 'prefetch', 'prerender', 'icon', 'manifest', 'stylesheet'];
        const rules = JSON.stringify({prefetch: [{urls: [url]}], prerender: [{urls: [url]}]});
        document.write(links.map((rel) => `<link rel=${rel} href=${url}>`).join('') + `<img src=${url}>
            <video src=${url}></video><iframe src=${url}></iframe><script type=speculationrules>${rules}<\\/script>
            <a href=${url} target=_blank></a><a href=#here ping=${url}></a>`);
    }
    for (const link of document.links) link.click();
    fetch('/pause').then(() => show('tried'));
"""
ORPHAN = """
import sys
from tests.processing.browser.support import Renderer, page

async def load(request):
    print(flush=True)

script = "const x = new XMLHttpRequest(); x.open('GET', '/', false); try { x.send() } finally { for (;;); }"
Renderer(render__browser=sys.argv[1])(page(script), load)
"""


def shell_script(path, commands):
    path.write_text(f"#!/bin/sh\n{commands}\n")
    path.chmod(0o755)
    return str(path)


def is_gone(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def folder_of(browser_processes):
    command = " ".join(browser_processes[0].cmdline())
    return Path(re.search(r"--user-data-dir=(\S+)/profile", command)[1])


def try_every_way_out(render):
    """Return the sockets that were reached."""

    async def pause(request):
        await asyncio.sleep(1)
        return ""

    with ExitStack() as stack:
        tcp = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        udp = stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))
        udp.bind(tcp.getsockname())
        port = tcp.getsockname()[1]
        # A page on loopback counts as secure, and may ask for more than any other.
        hostile = page(EVERY_WAY_OUT.replace("PORT", str(port)))
        rendered = render(hostile, Site({f"http://127.0.0.1:{port}/pause": pause}), f"http://127.0.0.1:{port}/page")
        assert set(text(rendered).split()) == {"WebRTC:false", "tried"}
        return select.select([tcp, udp], [], [], 0)[0]


@slow
def test_a_page_that_tries_every_way_out_reaches_nothing(program):
    with Renderer(render__browser=program) as render:
        assert try_every_way_out(render) == []
        for process in processes(render):
            with suppress(psutil.NoSuchProcess):
                assert process.net_connections("inet") == []


@slow
def test_the_browser_contacts_no_address(program, public_folder):
    needs("strace")
    trace = public_folder / "trace"
    calls = "connect,bind,listen,sendto,sendmsg,sendmmsg"
    traced = shell_script(public_folder / "traced", f'exec strace -f -s 0 -e trace={calls} -o {trace} {program} "$@"')
    with Renderer(render__browser=traced) as render:
        assert try_every_way_out(render) == []
        render.run(asyncio.sleep(5))  # Some of the browser's own services start late.
    lines = trace.read_text().splitlines()
    assert len(lines) > 100
    assert [line for line in lines if "AF_INET" in line] == []


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_the_browser_is_confined_and_leaves_nothing(program, tmp_path, monkeypatch):
    monkeypatch.setenv("SECRET", "hunter2")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))  # No other user can reach this.
    with Renderer(render__browser=program) as render:
        assert text(render(page("show('ran')"))) == "ran"
        started = processes(render)
        folder = folder_of(started)
        assert folder.stat().st_mode & 0o777 == 0o700
        assert "hunter2" not in str(started[0].environ())
        assert all(0 not in process.uids() and os.getsid(process.pid) != os.getsid(0) for process in started)
        statuses = [Path(f"/proc/{process.pid}/status").read_text() for process in renderers(render)]
        assert any("Seccomp:\t2" in status for status in statuses)
        assert "--no-sandbox" not in " ".join(started[0].cmdline())
    until(lambda: all(map(is_gone, started)))
    assert not folder.exists()


@slow
def test_no_browser_outlives_a_killed_parent(program):
    with subprocess.Popen([sys.executable, "-c", ORPHAN, program], cwd=ROOT, stdout=subprocess.PIPE) as parent:
        try:
            assert parent.stdout.readline()
            started = family(psutil.Process(parent.pid))[1:]
            folder = folder_of(started)
        finally:
            parent.send_signal(signal.SIGKILL)
    until(lambda: all(map(is_gone, started)) and not folder.exists())


@slow
def test_closing_while_the_browser_starts(program):
    async def cancel_and_close(browser):
        rendering = asyncio.create_task(browser.render("http://a.test/", page(), Site()))
        while browser._process is None:
            await asyncio.sleep(0)
        process = browser._process
        rendering.cancel()
        await browser.close()
        return process

    with Renderer(render__browser=program) as render:
        process = render.run(cancel_and_close(render.browser))
        assert process._process.poll() is not None
        assert not process._folder.exists()


def test_finding_the_browser(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    chrome = shell_script(tmp_path / "google-chrome", "")
    assert find_browser(job()) == chrome
    shell = shell_script(tmp_path / "chromium-headless-shell", "")
    assert find_browser(job()) == shell
    assert find_browser(job(render__browser="google-chrome")) == find_browser(job(render__browser=chrome)) == chrome
    assert find_browser(job(render__browser="missing")) is None
    with Renderer(render__browser="missing") as render, pytest.raises(BrowserUnavailable, match="no such program"):
        render(page())


@pytest.mark.parametrize(
    ("complaint", "message"),
    [
        ("[1:1:FATAL:zygote.cc:1] No usable sandbox!", r"sandbox on this machine \(No usable.*`render.sandbox: false`"),
        ("libnss3.so is missing", r"could not be started \(libnss3.so is missing\).*`render.browser`"),
    ],
)
def test_a_browser_that_cannot_start_is_tried_once(public_folder, complaint, message):
    broken = shell_script(public_folder / "broken", f"echo >> {public_folder}/starts; echo '{complaint}' >&2; exit 1")
    with Renderer(render__browser=broken) as render:
        for _ in range(2):
            with pytest.raises(BrowserUnavailable, match=message):
                render(page())
    assert (public_folder / "starts").read_text() == "\n"


@slow
def test_a_machine_without_a_sandbox(program, public_folder):
    """The flags take away both of Chromium's ways to make a sandbox."""
    flags = "--disable-namespace-sandbox --disable-setuid-sandbox"
    limited = shell_script(public_folder / "limited", f'exec {program} {flags} "$@"')
    with Renderer(render__browser=limited) as render, pytest.raises(BrowserUnavailable, match="sandbox: false"):
        render(page())
    with Renderer(render__browser=limited, render__sandbox=False) as render:
        assert text(render(page("show('ran')"))) == "ran"
