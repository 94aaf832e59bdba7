"""A real nginx on loopback, serving a folder."""

import os
import shutil
import subprocess
import time
from contextlib import contextmanager

import pytest

from tests.support.processes import free_port

_CONFIGURATION = """
    daemon off; master_process off; pid pid; error_log stderr; events {{}}
    http {{
        types {{ text/html html; text/plain txt; }}
        default_type application/octet-stream;
        access_log access.log;
        {more}
        client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
        gzip on;
        server {{ listen 127.0.0.1:{port}; root "{root}"; }}
    }}"""


@contextmanager
def nginx(root, home, more=""):
    """Serve the folder `root`, and yield the port. nginx keeps its own files in `home`, where access.log is its log.

    `more` is added to the configuration's `http` block.
    """
    program = shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin")
    if program is None:
        pytest.skip("nginx is not installed")
    port = free_port()
    (home / "nginx.conf").write_text(_CONFIGURATION.format(port=port, root=root, more=more))
    with subprocess.Popen([program, "-p", home, "-c", "nginx.conf", "-e", "stderr"]) as process:
        try:
            while not (home / "pid").exists():
                assert process.poll() is None, "nginx did not start"
                time.sleep(0.05)
            yield port
        finally:
            process.terminate()
