"""Real Ray nodes on loopback, with the precautions of laptop mode."""

import json
import os
import re
import secrets
import shutil
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import psutil

from raycrawl.cluster.laptop.daemons import LEAN_SETTINGS
from tests.support.jobs import PATIENCE
from tests.support.processes import family, free_port, send, until

RAY = [sys.executable, "-m", "ray.scripts.scripts"]
_START_SECONDS = 150  # A start takes 20 seconds on a busy machine with two cores.
# Ray would take half a minute to miss a node.
QUICK_TO_NOTICE = {
    "health_check_initial_delay_ms": 2000,
    "health_check_period_ms": 1000,
    "health_check_failure_threshold": 3,
}
# No test needs the server for ray:// addresses, and no flag turns it off. It exits if the dashboard takes over 30
# seconds to start, and `ray start --block` then ends the whole node.
HEAD_NODE = """
import sys
from ray._private import node
from ray.scripts import scripts
node.Node.start_ray_client_server = lambda self: None
scripts.cli(["start", "--head", "--block", *sys.argv[1:]])
"""
# `ray start --address` refuses to run where Ray is kept to loopback, so this starts a node as ray.cluster_utils does.
# Each node needs its own folder for a job's files, because it deletes whatever is there before it unpacks them.
WORKER_NODE = """
import os, sys
from ray._private import node, parameter, services
settings = parameter.RayParams(
    gcs_address=sys.argv[1], dashboard_agent_listen_port=int(sys.argv[2]), num_cpus=1, num_gpus=0,
    object_store_memory=2**27, node_manager_port=0, min_worker_port=0, max_worker_port=0, include_log_monitor=False,
    runtime_env_dir_name=f"runtime_resources_{os.getpid()}",
)
started = node.Node(settings, head=False)
services.wait_for_node(started.gcs_address, started.plasma_store_socket_name)
print("Ray runtime started on node", started.node_id, flush=True)
started.all_processes["raylet"][0].process.wait()
"""
# This starts a node as laptop mode does, with no agents and with forked workers, in a fraction of the CPU time.
LEAN_NODE = """
import os, pathlib, sys
from raycrawl.cluster.laptop import daemons, worker_stub
from raycrawl.cluster.laptop.fork_server import fork_server
socket = os.environ[worker_stub.SOCKET_VARIABLE] = f"{os.environ['HOME']}/workers-{os.getpid()}"
with fork_server(pathlib.Path(socket), os.environ), daemons.changed_daemons(is_lean=True, forks_workers=True):
    exec(sys.argv.pop(1))
"""


class NodeFailed(Exception):
    pass


class RayCluster:
    def __init__(self, nodes=1, *, dashboard=False, head_cpus=1, is_lean=False):
        self._head_cpus, self._is_lean, self._logs = head_cpus, is_lean, {}
        self._python = [sys.executable, "-c", *[LEAN_NODE] * is_lean]
        self._home = Path(tempfile.mkdtemp(prefix="rc-", dir="/tmp"))
        (self._home / "ray_bootstrap_config.yaml").write_text("{}\n")
        self.environment = os.environ | {
            "HOME": str(self._home),
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "PYTHONUNBUFFERED": "1",
            "RAY_TMPDIR": str(self._home),
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(16),
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",
            "RAY_metrics_report_interval_ms": "1000",
        }
        self._has_dashboard, self._first_nodes = dashboard, nodes
        self.nodes = []

    def __enter__(self):
        """Ray's start can fail on a busy machine. No code of raycrawl takes part in it, so it gets a second try."""
        try:
            try:
                self._start_cluster()
            except NodeFailed as failure:
                warnings.warn(f"the cluster is started again: {failure}", stacklevel=2)
                self._kill_all()
                self._start_cluster()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception):
        self._kill_all()
        shutil.rmtree(self._home, ignore_errors=True)

    def add_node(self, **variables):
        """`variables` are added to the node's environment."""
        return self._start([*self._python, WORKER_NODE, self.address, str(free_port())], variables)

    def grow_to(self, nodes):
        for node in self.nodes[1:]:
            if node.poll() is not None:
                self.kill(node)
        while len(self.nodes) < nodes:
            self.add_node()

    def kill(self, node):
        send(family(node))
        node.wait()
        self.nodes.remove(node)

    def drain(self, node):
        """Tell Ray that a worker is about to be taken away, as a cloud does with a spot instance."""
        node_id = re.search(r"started on node (\w+)", self._logs[node.pid].read_text())[1]
        reason = ["--reason", "DRAIN_NODE_REASON_PREEMPTION", "--reason-message", "a test"]
        self.ray("drain-node", "--address", self.address, "--node-id", node_id, *reason)

    def ray(self, *arguments, **options):
        done = subprocess.run(
            [*RAY, *map(str, arguments)],
            env=self.environment,
            capture_output=True,
            text=True,
            timeout=PATIENCE,
            **options,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def _kill_all(self):
        for node in list(self.nodes):
            self.kill(node)

    def _start_cluster(self):
        port, dashboard_port, self.metrics_port = free_port(), free_port(), free_port()
        self.address, self.dashboard = f"127.0.0.1:{port}", f"http://127.0.0.1:{dashboard_port}"
        flags = {
            "num-cpus": self._head_cpus,
            "object-store-memory": 2**27,
            "port": port,
            "min-worker-port": 0,
            "max-worker-port": 0,
            "include-dashboard": self._has_dashboard,
            "dashboard-port": dashboard_port,
            "dashboard-agent-listen-port": free_port(),
            "metrics-export-port": self.metrics_port,
            "system-config": json.dumps(QUICK_TO_NOTICE | (LEAN_SETTINGS if self._is_lean else {})),
        }
        self._start([*self._python, HEAD_NODE, *(f"--{name}={value}" for name, value in flags.items())])
        self.grow_to(self._first_nodes)

    def _start(self, arguments, variables=()):
        log, deadline = self._home / f"{secrets.token_hex(4)}.log", time.monotonic() + _START_SECONDS
        with log.open("w") as file:
            node = psutil.Popen(
                arguments, env=self.environment | dict(variables), cwd=self._home, stdout=file, stderr=file
            )
        self.nodes.append(node)
        self._logs[node.pid] = log

        def has_failed():  # A node whose head has died keeps trying to reach it.
            return node.poll() is not None or self.nodes[0].poll() is not None or time.monotonic() > deadline

        until(lambda: "Ray runtime started" in log.read_text() or has_failed())
        if has_failed():
            logs = [*self._home.glob("*.log"), *self._home.glob("ray/session_latest/logs/raylet*.err")]
            raise NodeFailed("a node did not start" + "".join(f"\n{each}:\n{each.read_text()}" for each in logs))
        return node
