"""Finds the browser, and starts it in its sandbox, with no network and with nothing of ours within its reach."""

import asyncio
import contextlib
import os
import pwd
import shutil
import signal
import socket
import stat
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from raycrawl.config.job import Job
from raycrawl.processing.browser.devtools import CommandFailed, Connection, Disconnected

MAX_SCRIPT_MEMORY = 2**30  # This is for a page's objects and array buffers.
_MAX_PROCESS_MEMORY = 2 * 2**30  # Linux holds each of the browser's processes to this. A tab is one process.
_START_SECONDS = 60.0

# The headless shells come first, because they take much less CPU for a page.
_NAMES = (
    "chromium-headless-shell",
    "chrome-headless-shell",
    "chromium",
    "chromium-browser",
    "google-chrome-stable",
    "google-chrome",
    "chrome",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
)

# Interception does not see WebSockets, WebRTC, preconnects or the browser's own requests. These flags stop them all:
# everything must go to a proxy, and neither the proxy's name nor any other name or address resolves.
_NO_NETWORK = (
    "--proxy-server=http://proxy.invalid:1",
    "--proxy-bypass-list=<-loopback>",
    "--host-resolver-rules=MAP * ^NOTFOUND",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-domain-reliability",
    "--disable-sync",
    "--no-pings",
)
_DISABLED_FEATURES = (
    # These use the network.
    "AutofillServerCommunication",
    "CompressionDictionaryTransport",
    "CompressionDictionaryTransportBackend",
    "DialMediaRouteProvider",
    "MediaRouter",
    "NetworkTimeServiceQuerying",
    "OptimizationHints",
    "Prerender2",
    "Translate",
    "WebRtcHideLocalIpsWithMdns",
    # These would change the URL that is asked for.
    "HttpsUpgrades",
    "HttpsFirstBalancedModeAutoEnable",
    # With these, a tab would get a new process or a new compositor for a page, or would keep the pages before it.
    "BackForwardCache",
    "IsolateSandboxedIframes",
    "ProactivelySwapBrowsingInstance",
    "RenderDocument",
    "SpareRendererForSitePerProcess",
    # This would put off a page's first frame.
    "PaintHolding",
)
_FLAGS = (
    "--headless",
    "--remote-debugging-pipe",
    "--log-level=2",
    "--no-first-run",
    "--no-startup-window",
    "--disable-default-apps",
    "--disable-extensions",
    "--disable-component-extensions-with-background-pages",
    "--disable-breakpad",
    "--disable-crash-reporter",
    "--disable-dev-shm-usage",
    "--password-store=basic",
    "--use-mock-keychain",
    "--mute-audio",
    "--deny-permission-prompts",
    "--block-new-web-contents",
    "--disable-gpu",
    "--disable-software-rasterizer",
    "--disable-3d-apis",
    "--disable-smooth-scrolling",
    "--disable-background-timer-throttling",
    "--disable-backgrounding-occluded-windows",
    "--disable-renderer-backgrounding",
    "--disable-hang-monitor",
    "--disable-ipc-flooding-protection",
    "--blink-settings=imagesEnabled=false,lazyLoadEnabled=false",
    "--disable-blink-features=SharedWorker",
    "--disable-features=" + ",".join(_DISABLED_FEATURES),
    f"--js-flags=--max-old-space-size={MAX_SCRIPT_MEMORY // 2**20}",
    *_NO_NETWORK,
)

# Chromium reads commands from descriptor 3 and answers on 4. The shell sets these and the limits, because Python can do
# so only by running code between fork and exec, which is not safe in a process with threads.
_RUN = f'ulimit -c 0; ulimit -d {_MAX_PROCESS_MEMORY // 1024}; exec "$@" 3<&0 4>&1 </dev/null >/dev/null'
# The watchdog reads a pipe that only we can write to, so it wakes when we close that or die, even by SIGKILL.
# It runs in the background, since Ray kills the direct children of a worker that ends.
_WATCH = 'exec 3<&0; (read _ <&3; kill -s KILL -- "-$1"; rm -rf -- "$2" || { sleep 1; rm -rf -- "$2"; }) &'


class BrowserUnavailable(Exception):
    """No browser can be started. The message says why, and what to do."""


def find_browser(job: Job) -> str | None:
    """The path of the browser that `render.browser` names, or else of one on the PATH. Nothing is started."""
    names = [os.path.expanduser(job.render.browser)] if job.render.browser else _NAMES  # noqa: PTH111
    for name in names:
        if "\0" not in name and (path := shutil.which(name)):
            return str(Path(path).absolute())
    return None


class BrowserProcess:
    """One run of the browser. Its processes and its folder go when it is stopped, or when this process dies."""

    def __init__(self, job: Job) -> None:
        self.connection = Connection()
        self._job = job
        self._process: subprocess.Popen[bytes] | None = None
        self._watchdog: subprocess.Popen[bytes] | None = None
        self._folder: Path | None = None
        self._log: socket.socket | None = None
        self._spawning: asyncio.Future[socket.socket] | None = None

    async def start(self) -> None:
        """Wait until the browser answers, or raise BrowserUnavailable. Call `stop` afterwards in either case."""
        path = find_browser(self._job)
        if path is None:
            raise BrowserUnavailable(_not_found(self._job))
        loop = asyncio.get_running_loop()
        try:
            self._spawning = loop.run_in_executor(None, self._spawn, path)
            pipe = await asyncio.shield(self._spawning)
            await loop.create_unix_connection(lambda: self.connection, sock=pipe.dup())
            async with asyncio.timeout(_START_SECONDS):
                await self.connection.call("Browser.getVersion")
        except TimeoutError:
            raise BrowserUnavailable(_not_started(path, f"it did not answer in {_START_SECONDS:g} s")) from None
        except OSError as error:
            raise BrowserUnavailable(_not_started(path, str(error))) from None
        except (Disconnected, CommandFailed):
            raise BrowserUnavailable(self._why_it_ended(path)) from None

    async def stop(self) -> None:
        self.connection.close()
        spawning, self._spawning = self._spawning, None
        if spawning:
            await asyncio.shield(self._stop_after(spawning))

    async def _stop_after(self, spawning: asyncio.Future[socket.socket]) -> None:
        with contextlib.suppress(OSError):
            (await spawning).close()
        await asyncio.to_thread(self._kill)

    def _spawn(self, path: str) -> socket.socket:
        user = _unprivileged_user()
        self._folder = folder = _make_folder(is_for_other_user=bool(user))
        command = [path, *_FLAGS, f"--user-data-dir={folder}/profile", f"--user-agent={self._job.user_agent}"]
        if not self._job.render.sandbox:
            command.append("--no-sandbox")
        environment = {"PATH": "/usr/local/bin:/usr/bin:/bin", "LANG": "C.UTF-8", "TZ": "UTC"}
        environment |= {"HOME": str(folder), "TMPDIR": str(folder)}
        # In a session of its own, a process does not get the terminal's Ctrl-C.
        options: dict[str, Any] = {"env": environment, "cwd": "/", "start_new_session": True, **user}
        ours, theirs = socket.socketpair()
        # The log is read only if the start fails. Writes to it do not block, so what does not fit is dropped.
        self._log, log = socket.socketpair()
        log.setblocking(False)
        with ours, theirs, log:
            if user:
                os.chown(folder, user["user"], user["group"])
            run = ["/bin/sh", "-c", _RUN, "sh", *command]
            self._process = subprocess.Popen(
                run, stdin=theirs.fileno(), stdout=theirs.fileno(), stderr=log.fileno(), **options
            )
            watch = ["/bin/sh", "-c", _WATCH, "sh", str(self._process.pid), str(folder)]
            pipe = subprocess.PIPE
            self._watchdog = subprocess.Popen(watch, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, **options)
            self._watchdog.wait()
            return ours.dup()

    def _kill(self) -> None:
        if self._process:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
        if self._watchdog:
            self._watchdog.communicate()  # This wakes the watchdog, and waits until it has removed the folder.
        elif self._folder:
            shutil.rmtree(self._folder, ignore_errors=True)
        if self._process:
            self._process.wait()
        if self._log:
            self._log.close()

    def _why_it_ended(self, path: str) -> str:
        assert self._log is not None
        log = ""
        with contextlib.suppress(OSError):
            log = self._log.recv(2**20, socket.MSG_DONTWAIT).decode(errors="replace")
        lines = [line.rpartition("] ")[2].strip() for line in log.splitlines() if line.strip()]
        lines = ["".join(filter(str.isprintable, line))[:200] for line in lines]
        about_sandbox = [line for line in lines if "sandbox" in line.lower() or "namespace" in line.lower()]
        if about_sandbox and self._job.render.sandbox:
            return (
                f"{path} cannot use its sandbox on this machine ({about_sandbox[0]}). Allow unprivileged user "
                "namespaces or install the package chromium-sandbox. If you trust the sites, you can set "
                "`render.sandbox: false` instead."
            )
        return _not_started(path, lines[-1] if lines else "it ended at once")


def _unprivileged_user() -> dict[str, Any]:
    """The arguments with which Popen runs a program as `nobody`. There are none unless we are root."""
    if os.geteuid() != 0:
        return {}
    try:
        nobody = pwd.getpwnam("nobody")
    except KeyError:
        return {"user": 65534, "group": 65534, "extra_groups": []}
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


def _make_folder(*, is_for_other_user: bool) -> Path:
    parent = Path(tempfile.gettempdir()).resolve()
    is_reachable = not is_for_other_user or all(
        folder.stat().st_mode & stat.S_IXOTH for folder in (parent, *parent.parents)
    )
    # Chromium makes a Unix socket in the folder, and the path of a socket can have only about 100 bytes.
    is_short = len(os.fsencode(parent)) <= 30
    return Path(tempfile.mkdtemp(prefix="raycrawl-browser-", dir=parent if is_reachable and is_short else "/tmp"))


def _not_found(job: Job) -> str:
    if job.render.browser:
        return f"`render.browser` is {job.render.browser!r}, and there is no such program. Name Chromium or Chrome."
    return (
        "No Chromium or Chrome was found on the PATH. Install one, such as with `apt install chromium-headless-shell`, "
        "or name one in `render.browser`."
    )


def _not_started(path: str, cause: str) -> str:
    who = " that the user `nobody` can run" if os.geteuid() == 0 else ""
    return f"{path} could not be started ({cause}). Set `render.browser` to a Chromium or Chrome{who}."
