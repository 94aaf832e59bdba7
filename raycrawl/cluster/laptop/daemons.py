"""Changes to how Ray starts and ends its processes, for which it has no switches."""

import inspect
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from typing import Any

from raycrawl.cluster.laptop import worker_stub

SETTINGS = {
    # The raylet often tries to reach its object store a moment too early, and would wait a second for its next try.
    "raylet_client_connect_timeout_milliseconds": 10,
    "raylet_client_num_connect_attempts": 1000,
    # A batch of links goes within its call. By default, one of over 100 KB takes a detour through the object store.
    "max_direct_call_object_size": 2**22,
    # One node has no other to tell of its resources.
    "raylet_report_resources_period_milliseconds": 1000,
}
# Without the dashboard, nothing reads the metrics, events and statistics that each of Ray's processes keeps.
LEAN_SETTINGS = SETTINGS | {
    "enable_metrics_collection": False,
    "enable_timeline": False,
    "event_stats": False,
    "task_events_report_interval_ms": 0,
    "enable_pipe_based_agent_to_parent_health_check": True,  # `_IDLE_AGENT` depends on this pipe.
}
# The raylet insists on starting two agents, and ends if one does. This one waits until the raylet closes its input.
_IDLE_AGENT = ["/bin/sh", "-c", "read line"]
_NO_PORT = -1
_RAYLET_WAIT = 1.0


@contextmanager
def changed_daemons(*, is_lean: bool, forks_workers: bool) -> Iterator[None]:
    """Change how a node is started within this context.

    A lean node has none of the five Python processes that serve the dashboard, the autoscaler and runtime environments.
    Those take most of the time of Ray's start.
    """
    from ray._private import node, services, utils

    start_raylet: Any = services.start_raylet

    def start_changed_raylet(*arguments: Any, **options: Any) -> Any:
        call = inspect.signature(start_raylet).bind(*arguments, **options)
        if forks_workers:
            call.arguments["worker_path"] = worker_stub.__file__
        if is_lean:
            _announce_no_agents(call.arguments["session_dir"], call.arguments["node_id"])
        raylet = start_raylet(*call.args, **call.kwargs)
        _wait_for_socket(Path(call.arguments["raylet_name"]))
        return raylet

    replacements: list[tuple[object, str, object]] = [(services, "start_raylet", start_changed_raylet)]
    if is_lean:
        replacements += [
            (node.Node, "start_api_server", _start_nothing),
            (node.Node, "start_monitor", _start_nothing),
            (node.Node, "start_log_monitor", _start_nothing),
            (services, "_build_python_executable_command_memory_profileable", lambda *_arguments: _IDLE_AGENT),
            (utils, "get_dashboard_dependency_error", ImportError),  # The real check imports all of the dashboard.
        ]
    with ExitStack() as stack:
        for owner, name, replacement in replacements:
            stack.enter_context(_replaced(owner, name, replacement))
        yield


@contextmanager
def earlier_settings_overruled() -> Iterator[None]:
    """Ray reads some variables only once, and the caller may have imported or used it before ours were set.

    Within this context Ray stays on loopback, reads the token again, and makes no runtime environment for `uv run`.
    A lean node would wait for ever for an agent to set that up.
    """
    from ray._private import ray_constants
    from ray._raylet import AuthenticationTokenLoader  # type: ignore[attr-defined]

    with ExitStack() as stack:
        for name in ("ENABLE_RAY_CLUSTER", "RAY_ENABLE_UV_RUN_RUNTIME_ENV"):
            stack.enter_context(_replaced(ray_constants, name, False))
        AuthenticationTokenLoader.instance().reset_cache()
        stack.callback(AuthenticationTokenLoader.instance().reset_cache)
        yield


def killing_at_shutdown() -> AbstractContextManager[None]:
    """Within this context `ray.shutdown` kills the daemons at once. They hold nothing that is worth waiting for."""
    from ray._private import node

    kill_all = node.Node.kill_all_processes
    return _replaced(
        node.Node, "kill_all_processes", lambda self, **options: kill_all(self, **options | {"allow_graceful": False})
    )


@contextmanager
def _replaced(owner: object, name: str, replacement: object) -> Iterator[None]:
    original = getattr(owner, name)
    setattr(owner, name, replacement)
    try:
        yield
    finally:
        setattr(owner, name, original)


def _start_nothing(*_arguments: object, **_options: object) -> None:
    pass


def _announce_no_agents(session_folder: str, node_id: str) -> None:
    """The raylet waits until each agent has written its ports to files."""
    from ray._raylet import (  # type: ignore[attr-defined]
        DASHBOARD_AGENT_LISTEN_PORT_NAME,
        METRICS_AGENT_PORT_NAME,
        METRICS_EXPORT_PORT_NAME,
        RUNTIME_ENV_AGENT_PORT_NAME,
        persist_port,
    )

    metrics = METRICS_AGENT_PORT_NAME, METRICS_EXPORT_PORT_NAME
    for name in (*metrics, DASHBOARD_AGENT_LISTEN_PORT_NAME, RUNTIME_ENV_AGENT_PORT_NAME):
        persist_port(session_folder, node_id, name, _NO_PORT)


def _wait_for_socket(path: Path) -> None:
    """`ray.init` looks for the raylet after a tenth of a second. If that is too early, it sleeps for a whole second."""
    deadline = time.monotonic() + _RAYLET_WAIT
    while not path.exists() and time.monotonic() < deadline:
        time.sleep(0.005)
