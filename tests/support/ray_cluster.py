"""Real Ray nodes on loopback, with the precautions of laptop mode."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil

from tests.support.jobs import PATIENCE
from tests.support.processes import family, free_port, send, until

RAY = [sys.executable, "-m", "ray.scripts.scripts"]
# Ray would take half a minute to miss a node.
QUICK_TO_NOTICE = {
    "health_check_initial_delay_ms": 2000,
    "health_check_period_ms": 1000,
    "health_check_failure_threshold": 3,
}
# `ray start --address` refuses to run where Ray is kept to loopback, so this starts a node as ray.cluster_utils does.
WORKER_NODE = """
import sys
from ray._private import node, parameter, services
settings = parameter.RayParams(
    gcs_address=sys.argv[1], dashboard_agent_listen_port=int(sys.argv[2]), num_cpus=1, num_gpus=0,
    object_store_memory=2**27, node_manager_port=0, min_worker_port=0, max_worker_port=0, include_log_monitor=False,
)
started = node.Node(settings, head=False)
services.wait_for_node(started.gcs_address, started.plasma_store_socket_name)
print("Ray runtime started", flush=True)
started.all_processes["raylet"][0].process.wait()
"""


class RayCluster:
    def __init__(self, *, dashboard=False):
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
        self._port, self._dashboard_port, self.metrics_port = free_port(), free_port(), free_port()
        self._has_dashboard = dashboard
        self.address, self.dashboard = f"127.0.0.1:{self._port}", f"http://127.0.0.1:{self._dashboard_port}"
        self.nodes = []

    def __enter__(self):
        try:
            flags = {
                "num-cpus": 1,
                "object-store-memory": 2**27,
                "port": self._port,
                "min-worker-port": 0,
                "max-worker-port": 0,
                "include-dashboard": self._has_dashboard,
                "dashboard-port": self._dashboard_port,
                "dashboard-agent-listen-port": free_port(),
                "metrics-export-port": self.metrics_port,
                "system-config": json.dumps(QUICK_TO_NOTICE),
            }
            self._start([*RAY, "start", "--head", "--block", *(f"--{name}={value}" for name, value in flags.items())])
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception):
        for node in list(self.nodes):
            self.kill(node)
        shutil.rmtree(self._home, ignore_errors=True)

    def add_node(self, **variables):
        """`variables` are added to the node's environment."""
        return self._start([sys.executable, "-c", WORKER_NODE, self.address, str(free_port())], variables)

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

    def _start(self, arguments, variables=()):
        log = self._home / f"{secrets.token_hex(4)}.log"
        with log.open("w") as file:
            node = psutil.Popen(
                arguments, env=self.environment | dict(variables), cwd=self._home, stdout=file, stderr=file
            )
        self.nodes.append(node)
        until(lambda: "Ray runtime started" in log.read_text() or node.poll() is not None)
        assert node.poll() is None, log.read_text()
        return node
