"""The file cluster.yaml, from which Ray's launcher starts a cluster."""

import pytest
import yaml
from ray.autoscaler._private.util import validate_config

from tests.support.jobs import ROOT


def test_cluster_yaml_fits_rays_schema_and_keeps_the_cluster_private():
    config = yaml.safe_load((ROOT / "cluster.yaml").read_text())
    validate_config(config)
    assert config["auth_mode"] == "token"
    assert "--dashboard-host=127.0.0.1" in config["head_start_ray_commands"][-1]
    nodes = config["available_node_types"]
    assert nodes["worker"]["node_config"]["InstanceMarketOptions"] == {"MarketType": "spot"}
    assert nodes[config["head_node_type"]]["resources"] == {"CPU": 0}
    assert "--web.listen-address=127.0.0.1:" in config["head_start_ray_commands"][0]


@pytest.mark.parametrize("name", ["bucket-policy.json", "head-policy.json"])
def test_the_manual_gives_the_policy(name):
    assert (ROOT / "deploy" / name).read_text() in (ROOT / "docs/operations.md").read_text()
