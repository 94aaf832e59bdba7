"""Debian's DokuWiki under PHP's own web server. As in Debian's setup, a visitor may read but not edit."""

import base64
import gzip
import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from tests.support.paper_crawl import prose
from tests.support.processes import free_port, until
from tests.support.real_apps.served import NotInstalled, ServedApp

_PROGRAM = Path("/usr/share/dokuwiki")
_DATA_FOLDERS = "attic cache index locks log media media_attic media_meta meta pages tmp".split()
_HOUR, _DAY = 3600, 86_400
_NAMESPACES = {
    "handbook": "start holidays expenses travel security equipment meetings",
    "handbook:onboarding": "start first_day accounts mentors",
    "servers": "start mail backup printing monitoring",
    "servers:racks": "start rack_1 rack_2 rack_3 rack_4",
    "minutes:2025": "start 2025-01-14 2025-02-11 2025-03-11 2025-04-08 2025-05-13 2025-06-10",
    "projects": "start website inventory relocation",
}
# No page links to these, so a crawl can find them only through the wiki's own lists, such as its index.
_ORPHANS = ["scratch", "projects:abandoned", "archive:old_phones", "archive:2019:party", "archive:2019:moving:plan"]
_PIXEL = base64.b64decode("R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7")
_MEDIA = {
    "logo.gif": _PIXEL,
    "servers:network.gif": _PIXEL,
    "handbook:form.pdf": b"%PDF-1.4\n% An expense form.\n%%EOF\n",
    "projects:stock.gz": gzip.compress(b"chairs,40\ndesks,22\n", mtime=0),
}
_SETTINGS = """<?php
$conf['title'] = 'Office wiki';
$conf['savedir'] = '{data}';
$conf['useacl'] = 1;
$conf['superuser'] = '@admin';
// These settings keep the wiki from contacting any other host.
$conf['updatecheck'] = 0;
$conf['dnslookups'] = 0;
$conf['fetchsize'] = 0;
$conf['sitemap'] = 0;
$conf['jquerycdn'] = 0;
"""
_DISABLED_PLUGINS = "authad authldap authpdo extension popularity testing".split()


@contextmanager
def dokuwiki():
    """Serves the wiki as wiki.test. The expected pages are the current revisions, named by their page ids."""
    if not (shutil.which("php") and _PROGRAM.exists()):
        raise NotInstalled("install the Debian packages dokuwiki, php-cli and php-xml")
    with tempfile.TemporaryDirectory(prefix="dokuwiki-") as folder:
        home, pages, port = Path(folder), _pages(), free_port()
        php = _configure(home)
        _fill(home / "data", pages)
        # The indexer finds the backlinks. It warns about every page unless it is told a host and a port.
        environment = os.environ | {"HTTP_HOST": f"wiki.test:{port}", "SERVER_PORT": str(port)}
        subprocess.run([*php, _PROGRAM / "bin/indexer.php", "--quiet"], env=environment, check=True, timeout=60)

        root = f"http://wiki.test:{port}"
        expected = {page: [f"{root}/doku.php?id={page}"] for page in pages}
        expected["start"].append(f"{root}/doku.php")
        with subprocess.Popen(
            [*php, "-q", "-S", f"127.0.0.1:{port}", "-t", _PROGRAM], stderr=subprocess.DEVNULL
        ) as server:
            try:
                until(lambda: server.poll() is not None or _is_listening(port), seconds=20)
                assert server.poll() is None, "PHP's server did not start"
                yield ServedApp(f"{root}/doku.php", expected)
            finally:
                server.terminate()


def _configure(home):
    """Writes the configuration, and returns the command that runs PHP with it."""
    for folder in ("conf", "sessions", *(f"data/{name}" for name in _DATA_FOLDERS)):
        (home / folder).mkdir(parents=True)
    files = {
        "prepend.php": f"<?php define('DOKU_CONF', '{home}/conf/');",
        "conf/local.php": _SETTINGS.format(data=home / "data"),
        "conf/plugins.local.php": "<?php\n" + "".join(f"$plugins['{name}'] = 0;\n" for name in _DISABLED_PLUGINS),
        "conf/acl.auth.php": "* @ALL 1\n* @user 8\n",
        "conf/users.auth.php": "",
    }
    for name, text in files.items():
        (home / name).write_text(text)
    options = {
        "auto_prepend_file": home / "prepend.php",
        "session.save_path": home / "sessions",
        "allow_url_fopen": 0,
        "sendmail_path": "/bin/false",
        "opcache.enable_cli": 1,
        "opcache.validate_timestamps": 0,
        "opcache.file_update_protection": 0,
    }
    return ["php", *(f"-d{name}={value}" for name, value in options.items())]


def _pages():
    """Returns the current text of each page, by its id."""
    sections = "".join(f"  * [[{namespace}:start]]\n" for namespace in _NAMESPACES)
    media = " ".join(f"{{{{:{name}}}}}" for name in _MEDIA)
    pages = {"start": f"{prose('start')}\n\n{sections}\n{media}\n\nNobody has written [[wanted]] yet."}
    for namespace, names in _NAMESPACES.items():
        children = [f"{namespace}:{name}" for name in names.split() if name != "start"]
        pages[f"{namespace}:start"] = "".join(f"  * [[{child}]]\n" for child in children)
        for n, child in enumerate(children):
            if namespace == "servers:racks":
                pages[child] = "^ Slot ^ Watts ^\n" + "".join(f"| {k} | {90 + 17 * n + 31 * k} |\n" for k in range(4))
            else:
                pages[child] = f"{prose(child, 15 + 30 * n)}\n\nSee also [[{children[n - 1]}]]."
    pages |= {page: prose(page) for page in _ORPHANS}
    return {page: f"====== {page.replace(':', ' ')} ======\n\n{text}\n" for page, text in pages.items()}


def _fill(data, pages):
    """Writes DokuWiki's files directly, since its own tools cannot date an edit in the past."""
    now, changes = int(time.time()), []
    for n, (page, text) in enumerate(pages.items()):
        # DokuWiki marks a page as nofollow for five days after an edit. The start page is one of those.
        last_edit = now - _HOUR * (n + 1) if n % 2 == 0 else now - _DAY * (n + 10)
        revisions = 4 if n % 5 == 0 else 1
        path, log, size = page.replace(":", "/"), [], 0
        for age in reversed(range(revisions)):
            edited = last_edit - 3 * _DAY * age
            content = (text + (f"\nTo do: {prose((page, age), 8)}\n" if age else "")).encode()
            _write(data / f"attic/{path}.{edited}.txt.gz", gzip.compress(content), edited)
            log.append(_change(edited, "E" if log else "C", page, len(content) - size))
            size = len(content)
        _write(data / f"pages/{path}.txt", text.encode(), last_edit)
        _write(data / f"meta/{path}.changes", "".join(log).encode(), last_edit)
        changes += log
    _write(data / "meta/_dokuwiki.changes", "".join(sorted(changes)).encode(), now)

    uploads = []
    for n, (name, content) in enumerate(_MEDIA.items()):
        path, uploaded = name.replace(":", "/"), now - _DAY * (20 - n)
        uploads.append(_change(uploaded, "C", name, len(content)))
        _write(data / f"media/{path}", content, uploaded)
        _write(data / f"media_meta/{path}.changes", uploads[-1].encode(), uploaded)
    _write(data / "meta/_media.changes", "".join(uploads).encode(), now)


def _change(moment, kind, name, growth):
    summary = "created" if kind == "C" else "revised"
    return f"{moment}\t127.0.0.1\t{kind}\t{name}\t\t{summary}\t\t{growth}\n"


def _write(path, content, modified):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    os.utime(path, (modified, modified))


def _is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
