"""Run cluster.yaml's commands on a bare Debian, and crawl there: python -m tests.benchmarks.bare_system

It needs root, the Debian packages debootstrap and iproute2, and a network from which to install packages. The system
has neither cloud-init nor a running systemd. Ray, Prometheus and the crawl run with no network but loopback.
"""

import os
import re
import shlex
import shutil
import ssl
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import yaml
from ray.autoscaler._private.auth_token import AUTH_TOKEN_REMOTE_PATH
from ray.autoscaler._private.command_runner import _with_interactive

from tests.benchmarks.support.prerequisites import require_program
from tests.support.jobs import ROOT

CONFIG = yaml.safe_load((ROOT / "cluster.yaml").read_text())
USER = CONFIG["auth"]["ssh_user"]
SUITE = "trixie"

# Chromium's sandbox refuses to work under chroot, so this changes the root of a private mount namespace instead.
_ENTER = """
mount --bind "$1" "$1"; cd "$1"
mount -t proc proc proc; mount --rbind /dev dev; mount --rbind /sys sys; mount --bind -o ro "$2" mnt
mkdir -p old; pivot_root . old; umount --lazy old; cd /
shift 2; "$@"; exit
"""
_WITHOUT_NETWORK = {
    "RAY_AUTH_MODE": CONFIG["auth_mode"],
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",
}
_PAGE = '<div id="root"></div><script>root.innerHTML = "<h1>Made by " + "a script</h1>"</script>'
_HAS_METRICS = """
import json, urllib.request
answer = json.load(urllib.request.urlopen("http://127.0.0.1:9090/api/v1/query?query=ray_node_cpu_count"))
raise SystemExit(not answer["data"]["result"])
"""
_TRIAL = [
    f"mkdir -p site && echo {shlex.quote(_PAGE)} > site/index.html",
    "python -m http.server --bind 127.0.0.1 --directory site 8000 &>/dev/null &",
    "ray job submit -- raycrawl crawl http://127.0.0.1:8000/ --out ~/out --set render.mode=always",
    "raycrawl sql ~/out 'select text from pages' | grep 'Made by a script'",
    f"for try in $(seq 60); do python -c {shlex.quote(_HAS_METRICS)} && exit; sleep 1; done; exit 1",
]


def run_in(system, commands, variables=(), *, has_network=True):
    """Run shell commands as the system's root. The processes that they leave behind end with them."""
    environment = {"PATH": "/usr/sbin:/usr/bin", "LANG": "C.UTF-8", "PIP_CERT": "/etc/outer-ca.crt", **dict(variables)}
    namespaces = ["unshare", "--mount", "--pid", "--fork", "--kill-child", *([] if has_network else ["--net"])]
    script = _ENTER if has_network else f"ip link set lo up{_ENTER}"
    line = [*namespaces, "bash", "-ec", script, "bash", system, ROOT, "bash", "-ec", "\n".join(commands)]
    subprocess.run(line, env=environment, stdin=subprocess.DEVNULL, check=True)


def as_user(command):
    """Return a command that runs this one as Ray's launcher does, in an interactive login shell of the SSH user."""
    shell = " ".join(_with_interactive(f"{command}\n"))
    return f"cd ~{USER}; HOME=$PWD setsid --wait setpriv --reuid={USER} --regid={USER} --init-groups {shell}"


def make_system(system):
    """Install Debian with only what its cloud image is sure to have, and with a user who may use sudo."""
    debootstrap = require_program("debootstrap", "debootstrap")
    packages = "--include=ca-certificates,sudo,systemd"
    subprocess.run([debootstrap, "--variant=minbase", packages, SUITE, system], stdout=subprocess.DEVNULL, check=True)
    shutil.copy("/etc/hosts", system / "etc/hosts")
    shutil.copy(ssl.get_default_verify_paths().cafile, system / "etc/outer-ca.crt")
    (system / "etc/sudoers.d/user").write_text(f"{USER} ALL=(ALL) NOPASSWD:ALL\n")
    run_in(system, [f"useradd --create-home --shell /bin/bash {USER}"])


def set_up(system):
    head = CONFIG["available_node_types"][CONFIG["head_node_type"]]["node_config"]
    filters = [f"--exclude={pattern}" for pattern in CONFIG["rsync_exclude"]]
    filters += [f"--filter=dir-merge,- {file}" for file in CONFIG["rsync_filter"]]
    copy = shlex.join(["rsync", "-a", f"--chown={USER}:{USER}", *filters, "/mnt/", f"/home/{USER}/raycrawl/"])
    setup = map(as_user, CONFIG["setup_commands"] + CONFIG["head_setup_commands"])
    run_in(system, [*yaml.safe_load(head["UserData"])["bootcmd"], copy, *setup])


def crawl(system):
    """Start the head as the file does, but with no `ray stop`, and with no autoscaler, which would call AWS."""
    start = [re.sub(r"--autoscaling-config=\S+", "", line) for line in CONFIG["head_start_ray_commands"]]
    start.remove("ray stop")
    # With this file in its HOME, a head does not ask the cloud's metadata addresses.
    commands = ["echo {} > ray_bootstrap_config.yaml"]
    commands += [f"mkdir -p .ray && echo {os.urandom(16).hex()} > {AUTH_TOKEN_REMOTE_PATH}", *start, *_TRIAL]
    (system / "etc/hosts").write_text(f"127.0.0.1 localhost {os.uname().nodename}\n")
    (system / "etc/resolv.conf").write_text("nameserver 127.0.0.1\n")
    run_in(system, map(as_user, commands), _WITHOUT_NETWORK, has_network=False)


def main():
    if os.geteuid() != 0:
        sys.exit("This benchmark needs root.")
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        for step in (make_system, set_up, crawl):
            started = time.monotonic()
            step(Path(folder, "system"))
            print(f"{step.__name__}: {time.monotonic() - started:.0f} s", flush=True)
    print("The commands install a raycrawl that has its compiled parts and renders, and Prometheus scrapes its Ray.")


if __name__ == "__main__":
    main()
