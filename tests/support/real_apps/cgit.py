"""Debian's cgit with its default settings, behind a small CGI bridge."""

import mimetypes
import os
import shutil
import subprocess
import tempfile
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import quote, unquote

from tests.support.paper_crawl import prose
from tests.support.real_apps.served import NotInstalled, ServedApp

_PROGRAM = Path("/usr/lib/cgit/cgit.cgi")
_STATIC_FILES = {
    "/robots.txt": Path("/usr/share/cgit/robots.txt"),
    "/favicon.ico": Path("/usr/share/cgit/favicon.ico"),
    "/cgit.css": Path("/usr/share/cgit/cgit.css"),
    "/cgit.png": Path("/usr/share/cgit/cgit.png"),
}
_FOLDERS = {
    "": ["README", "LICENSE", "Makefile", "VERSION", ".gitignore"],
    "src/": ["main.c", "options.c", "options.h"],
    "src/net/": ["socket.c", "socket.h", "dns.c"],
    "src/net/tls/": ["handshake.c", "record.c"],
    "src/store/": ["log.c", "index.c", "index.h"],
    "docs/": ["manual.md", "release notes.md", "übersicht.md"],
    "docs/api/v1/": ["errors.md", "requests.md"],
    "tests/": ["run.sh", "test_log.c", "test_dns.c"],
    "tests/data/": [f"sample-{n}.csv" for n in range(1, 7)],
}
_FILES = [folder + name for folder, names in _FOLDERS.items() for name in names]


@contextmanager
def cgit():
    """Serves one repository as git.test. The expected pages are the files at the head of `main`, by path."""
    if not (shutil.which("git") and _PROGRAM.exists()):
        raise NotInstalled("install the Debian packages cgit and git")
    with tempfile.TemporaryDirectory(prefix="cgit-") as folder:
        home = Path(folder)
        head = _fill(home / "tool")
        settings = f"virtual-root=/\nrepo.url=tool\nrepo.path={home}/tool/.git\nrepo.desc=A small tool\n"
        (home / "cgitrc").write_text(settings)
        with ThreadingHTTPServer(("127.0.0.1", 0), _Bridge) as server:
            server.configuration = home / "cgitrc"
            root = f"http://git.test:{server.server_port}"
            thread = threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.05})
            thread.start()
            try:
                yield ServedApp(f"{root}/", {path: _urls_of(root, path, head) for path in _FILES})
            finally:
                server.shutdown()
                thread.join()


def _urls_of(root, path, head):
    queries = ("", "?h=main", f"?id={head}", f"?h=main&id={head}")
    return [f"{root}/tool/{view}/{quote(path)}{query}" for view in ("tree", "plain") for query in queries]


def _fill(work):
    """Makes 17 commits on `main`, 3 on `stable` and a tag. Returns the id of the head of `main`."""
    work.mkdir()

    def git(*arguments, day=1):
        environment = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
        for role in ("AUTHOR", "COMMITTER"):
            environment[f"GIT_{role}_NAME"] = "Ada Example"
            environment[f"GIT_{role}_EMAIL"] = "ada@git.test"
            environment[f"GIT_{role}_DATE"] = f"2025-03-{day:02}T12:00:00Z"
        return subprocess.check_output(["git", *arguments], cwd=work, env=environment, text=True, timeout=30).strip()

    def commit(day, paths):
        for path in paths:
            (work / path).parent.mkdir(parents=True, exist_ok=True)
            with (work / path).open("a") as file:
                file.write(_lines(path, day))
        git("add", "--all", "--force")
        git("commit", "--quiet", "--message", prose(("commit", day), 5).capitalize(), day=day)

    git("init", "--quiet", "--initial-branch=main")
    for day in range(1, 11):
        commit(day, _FILES[day - 1 :: 10])
    git("tag", "--annotate", "v1.0", "--message", "The first release", day=10)
    git("switch", "--quiet", "--create", "stable")
    for day in range(11, 14):
        commit(day, [_FILES[day]])
    git("switch", "--quiet", "main")
    for day in range(14, 21):
        commit(day, _FILES[day - 14 :: 13])
    return git("rev-parse", "HEAD")


def _lines(path, day):
    if path == "VERSION":
        return f"1.{day}\n"
    if path.endswith(".csv"):
        return "".join(f"{day},{n},{day * 37 * n % 101}\n" for n in range(1, 6))
    return "".join(f"{prose((path, day, n), 7)}\n" for n in range(6))


class _Bridge(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    # The head and the body are written apart, and Nagle's algorithm would hold the body back for 40 ms.
    disable_nagle_algorithm = True

    def do_GET(self):
        path, _, query = self.path.partition("?")
        if path in _STATIC_FILES:
            headers = {"Content-Type": mimetypes.guess_type(path)[0]}
            body = _STATIC_FILES[path].read_bytes()
        else:
            headers, body = self._run_cgit(path, query)
        self.send_response(int(headers.pop("Status", "200").split()[0]))
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET

    def log_message(self, *arguments):
        pass

    def _run_cgit(self, path, query):
        environment = {
            "CGIT_CONFIG": self.server.configuration,
            "REQUEST_METHOD": "GET",
            "HTTP_HOST": self.headers.get("Host", "git.test"),
            "PATH_INFO": unquote(path),
            "QUERY_STRING": query,
        }
        output = subprocess.run([_PROGRAM], env=environment, capture_output=True).stdout
        head, separator, body = output.partition(b"\n\n")
        if not separator:
            return {"Status": "502"}, b""
        return dict(line.split(": ", 1) for line in head.decode("latin-1").split("\n")), body
