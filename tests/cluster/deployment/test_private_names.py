"""Ray may rename its private names in any release. These tests fail when one that raycrawl relies on is gone."""

import ast
import inspect
import pkgutil
from pathlib import Path

import pytest
import ray

import raycrawl

# The attributes that cluster/ reads, calls or replaces.
PRIVATE_NAMES = [
    "ray._private.state:state.get_draining_nodes",
    "ray._private.ray_constants:ENABLE_RAY_CLUSTER",
    "ray._private.ray_constants:RAY_ENABLE_UV_RUN_RUNTIME_ENV",
    "ray._private.node:Node.kill_all_processes",
    "ray._private.node:Node.start_api_server",
    "ray._private.node:Node.start_monitor",
    "ray._private.node:Node.start_log_monitor",
    "ray._private.services:start_raylet",
    "ray._private.services:_build_python_executable_command_memory_profileable",
    "ray._private.workers.default_worker:initialize_default_worker",
    "ray._private.utils:get_dashboard_dependency_error",
    "ray._raylet:persist_port",
    "ray._raylet:DASHBOARD_AGENT_LISTEN_PORT_NAME",
    "ray._raylet:METRICS_AGENT_PORT_NAME",
    "ray._raylet:METRICS_EXPORT_PORT_NAME",
    "ray._raylet:RUNTIME_ENV_AGENT_PORT_NAME",
    "ray._raylet:AuthenticationTokenLoader.instance",
    "ray._raylet:AuthenticationTokenLoader.reset_cache",
]
# The names that Ray's own source must still have, and where.
PRIVATE_SETTINGS = [
    ("_private/ray_constants.py", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"),
    ("_private/ray_constants.py", "RAY_ENABLE_UV_RUN_RUNTIME_ENV"),
    ("_private/services.py", "ENABLE_RAY_CLUSTER"),
    ("dashboard/modules/usage_stats/usage_stats_head.py", "ray_bootstrap_config.yaml"),
    ("_common/usage/usage_lib.py", "RAY_USAGE_STATS_REPORT_URL"),
    ("_private/runtime_env/constants.py", "RAY_JOB_CONFIG_JSON_ENV_VAR"),
    ("_private/runtime_env/working_dir.py", "working_dir_files"),
]


@pytest.mark.parametrize("name", PRIVATE_NAMES)
def test_ray_still_has(name):
    assert pkgutil.resolve_name(name) is not None


@pytest.mark.parametrize(("file", "setting"), PRIVATE_SETTINGS)
def test_ray_still_reads(file, setting):
    assert setting in (Path(ray.__file__).parent / file).read_text()


def test_ray_still_takes_a_temporary_folder():
    assert '"_temp_dir"' in inspect.getsource(ray.init)


def test_every_private_import_is_listed_above():
    imported = set()
    for path in Path(raycrawl.__file__).parent.glob("cluster/**/*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                module = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                imported.update(module + alias.name for alias in node.names)
    private = {name for name in imported if name.startswith("ray.") and "._" in name}
    listed = [f"{name.replace(':', '.')}." for name in PRIVATE_NAMES]
    assert private
    assert {name for name in private if not any(each.startswith(f"{name}.") for each in listed)} == set()
