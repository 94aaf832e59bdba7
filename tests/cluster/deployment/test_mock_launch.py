"""Ray's own launcher code reads cluster.yaml and starts its nodes, against moto, a mock of AWS in this process.

moto enforces a policy's actions. It does not know an EC2 request's resources or conditions, and never asks for
iam:PassRole, so the tests check those apart.
"""

import copy
import json
import os
import runpy
import sys

import boto3
import pytest
from botocore.exceptions import ClientError
from moto import mock_aws
from moto.core import enable_iam_authentication
from moto.iam.access_control import IAMPolicy, PermissionResult
from ray.autoscaler._private.aws.node_provider import AWSNodeProvider
from ray.autoscaler._private.commands import _bootstrap_config

from tests.cluster.deployment.support import CLUSTER_FILE
from tests.support.jobs import ROOT

pytestmark = [
    pytest.mark.cluster,
    # moto cannot look up an image by a parameter's name, as EC2 does.
    pytest.mark.filterwarnings("ignore:Could not find AMI"),
]


def create_roles(bucket):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "argv", ["create_roles.py", bucket])
        runpy.run_path(str(ROOT / "deploy/create_roles.py"), run_name="__main__")


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    """The configuration as `ray up` completes it, in an account that has only the roles."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("HOME", str(tmp_path_factory.mktemp("home")))
        with mock_aws():
            create_roles("earlier")
            create_roles("crawls")
            yield _bootstrap_config(copy.deepcopy(CLUSTER_FILE), no_config_cache=True)


def role_of(config, node_type):
    name = config["available_node_types"][node_type]["node_config"]["IamInstanceProfile"]["Name"]
    [role] = boto3.resource("iam").InstanceProfile(name).roles
    return role


def allows(role, action, resource):
    policies = [IAMPolicy(json.dumps(policy.policy_document)) for policy in role.policies.all()]
    return any(policy.is_action_permitted(action, resource) == PermissionResult.PERMITTED for policy in policies)


def keys_without_conditions(role):
    """Return the keys of a copy of the role whose policies have no conditions, which moto would take as unmet."""
    iam, name = boto3.client("iam"), f"copy-of-{role.name}"
    copied = iam.create_role(RoleName=name, AssumeRolePolicyDocument=json.dumps(role.assume_role_policy_document))
    for policy in role.policies.all():
        document = policy.policy_document
        for statement in document["Statement"]:
            statement.pop("Condition", None)
        iam.put_role_policy(RoleName=name, PolicyName=policy.name, PolicyDocument=json.dumps(document))
    keys = boto3.client("sts").assume_role(RoleArn=copied["Role"]["Arn"], RoleSessionName="node")["Credentials"]
    return {
        "aws_access_key_id": keys["AccessKeyId"],
        "aws_secret_access_key": keys["SecretAccessKey"],
        "aws_session_token": keys["SessionToken"],
    }


def provider(config, keys=None):
    return AWSNodeProvider(config["provider"] | {"aws_credentials": keys}, config["cluster_name"])


def launch(provider, config, node_type):
    node_config = config["available_node_types"][node_type]["node_config"]
    [instance] = provider.create_node(node_config, {"ray-user-node-type": node_type}, 1).values()
    return instance


def test_ray_keeps_the_image_and_finds_the_cpus(config):
    head, worker = (config["available_node_types"][name] for name in ("head", "worker"))
    assert (head["resources"]["CPU"], worker["resources"]["CPU"]) == (0, 8)
    for node in (head, worker):
        assert node["node_config"]["ImageId"] == "resolve:ssm:/aws/service/debian/release/13/latest/amd64"


def test_the_head_can_start_tag_and_end_a_worker_and_a_worker_cannot(config):
    head = launch(provider(config), config, "head")
    assert head.iam_instance_profile["Arn"].endswith("/raycrawl-head")
    on_head, on_worker = (provider(config, keys_without_conditions(role_of(config, n))) for n in ("head", "worker"))
    with enable_iam_authentication():
        worker = launch(on_head, config, "worker")
        assert set(on_head.non_terminated_nodes({})) == {head.id, worker.id}
        assert (worker.instance_lifecycle, worker.iam_instance_profile["Arn"].split("/")[1]) == (
            "spot",
            "raycrawl-worker",
        )
        on_head.set_node_tags(worker.id, {"ray-node-status": "up-to-date"})
        with pytest.raises(ClientError, match="not authorized to perform: ec2:TerminateInstances"):
            on_worker.terminate_nodes([head.id])
        on_head.terminate_nodes([worker.id])
        assert on_head.non_terminated_nodes({}) == [head.id]

    statements = json.loads((ROOT / "deploy/head-policy.json").read_text())["Statement"]
    [ending] = [statement for statement in statements if "ec2:TerminateInstances" in statement["Action"]]
    tags = {f"aws:ResourceTag/{tag['Key']}": tag["Value"] for tag in worker.tags}
    assert ending["Condition"]["StringEquals"].items() <= tags.items()


def test_the_head_may_pass_only_the_workers_role_and_look_up_the_image(config):
    head, worker = role_of(config, "head"), role_of(config, "worker")
    assert [allows(head, "iam:PassRole", role.arn) for role in (worker, head)] == [True, False]
    parameter = config["available_node_types"]["worker"]["node_config"]["ImageId"].removeprefix("resolve:ssm:")
    assert allows(head, "ssm:GetParameters", f"arn:aws:ssm:us-east-1::parameter{parameter}")


@pytest.mark.parametrize("node_type", ["head", "worker"])
def test_every_node_may_use_the_bucket_and_no_other(config, node_type):
    role = role_of(config, node_type)
    for action, path in [("ListBucket", ""), ("GetObject", "/a/b"), ("PutObject", "/a/b"), ("DeleteObject", "/a/b")]:
        assert allows(role, f"s3:{action}", f"arn:aws:s3:::crawls{path}")
        assert not allows(role, f"s3:{action}", f"arn:aws:s3:::earlier{path}")


@pytest.mark.parametrize("bucket", ["s3://crawls", "crawls/broad", "*", "YOUR-BUCKET"])
def test_what_is_not_a_buckets_name_is_refused(config, capsys, bucket):
    with pytest.raises(SystemExit):
        create_roles(bucket)
    assert "is not the name of a bucket" in capsys.readouterr().err
