"""Running a command against docs-farm, which serves real manuals as many hosts and judges from its own log."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

SCRIPTS = Path(os.environ.get("SHARED", Path(__file__).parents[3] / "shared")) / "bin"
PYTHON = shlex.quote(sys.executable)
NO_DELAYS = ["politeness.delay=0", "politeness.latency_factor=0", "politeness.address_delay=0"]


def on_farm(command, hosts, tls=False):
    """Run a shell command that uses $SEEDS and $OUT. Returns the JSON lines printed; the last is the farm's."""
    if not (SCRIPTS / "docs-farm").exists():
        sys.exit(f"no docs-farm in {SCRIPTS}; set SHARED to the folder that holds bin/docs-farm")
    farm = [SCRIPTS / "loopback-only", SCRIPTS / "docs-farm", "--hosts", str(hosts), *["--tls"] * tls]
    done = subprocess.run([*farm, "--", "sh", "-c", command], capture_output=True, text=True, timeout=3600)
    lines = [json.loads(line) for line in done.stdout.splitlines() if line.startswith(("{", "[{"))]
    if not lines or not lines[-1].get("pages"):
        sys.exit(f"{command}\nfetched nothing:\n{done.stderr[-3000:]}")
    return lines
