"""A private copy of Debian's DokuWiki on PHP's own server. It is closed to anonymous readers, and its user may edit.

Only the package's code and default settings are used, since only its web server may read its data.
"""

import hashlib
import os
import re
import shutil
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

CODE = Path("/usr/share/dokuwiki")
IS_INSTALLED = (CODE / "doku.php").exists() and shutil.which("php") is not None
USER, PASSWORD = "editor", "w1ki pass&word"
_DATA_FOLDERS = "attic cache index locks log media media_attic media_meta meta pages tmp".split()


class DokuWiki:
    def __init__(self, folder, pages):
        """`pages` has the text of each page, by its id."""
        self.folder, self.data, self._log = folder, folder / "data", folder / "server.log"
        for name in _DATA_FOLDERS:
            (self.data / name).mkdir(parents=True)
        for page, text in pages.items():
            path = self.data / "pages" / f"{page.replace(':', '/')}.txt"
            path.parent.mkdir(exist_ok=True)
            path.write_text(text)
        (conf := folder / "conf").mkdir()
        settings = {"savedir": self.data, "useacl": 1, "updatecheck": 0, "dnslookups": 0}
        (conf / "local.php").write_text("<?php\n" + "".join(f"$conf['{k}'] = '{v}';\n" for k, v in settings.items()))
        (conf / "acl.auth.php").write_text("*\t@ALL\t0\n*\t@user\t16\n")
        password = hashlib.sha1(PASSWORD.encode()).hexdigest()
        (conf / "users.auth.php").write_text(f"{USER}:{password}:An Editor:someone@wiki.test:user\n")
        (folder / "prepend.php").write_text(f"<?php define('DOKU_CONF', '{conf}/');")

    @contextmanager
    def serving(self):
        """Yields the wiki's origin."""
        settings = {"auto_prepend_file": self.folder / "prepend.php", "session.save_path": self.data / "tmp"}
        options = [f"-d{name}={value}" for name, value in (settings | {"opcache.enable_cli": 1}).items()]
        with self._log.open("w") as log:
            command = ["php", *options, "-S", "127.0.0.1:0", "-t", CODE]
            server = subprocess.Popen(command, stdout=log, stderr=log, env={"PATH": os.environ["PATH"]})
        try:
            deadline = time.monotonic() + 30
            while not (started := re.search(r"127\.0\.0\.1:(\d+)\) started", self._log.read_text())):
                assert server.poll() is None and time.monotonic() < deadline, self._log.read_text()
                time.sleep(0.02)
            yield f"http://wiki.test:{started[1]}"
        finally:
            server.kill()
            server.wait()

    def requests(self):
        """The method and the path of each request so far."""
        return re.findall(r"\[\d{3}\]: (\w+) (\S+)", self._log.read_text())

    def contents(self):
        """The pages and the media, and what an edit leaves behind: old revisions, locks and drafts."""
        paths = [path for name in ("pages", "media", "attic", "locks") for path in (self.data / name).rglob("*")]
        return {path: path.read_bytes() for path in [*paths, *self.data.rglob("*.draft")] if path.is_file()}
