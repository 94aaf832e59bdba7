"""Creates the IAM roles and instance profiles that cluster.yaml names. Run it again to change the bucket."""

import argparse
import json
import re
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import boto3
from botocore.exceptions import BotoCoreError, ClientError

POLICIES_OF_ROLES = {"raycrawl-head": ["bucket-policy", "head-policy"], "raycrawl-worker": ["bucket-policy"]}
TRUST_IN_EC2 = {
    "Version": "2012-10-17",
    "Statement": [{"Effect": "Allow", "Principal": {"Service": "ec2.amazonaws.com"}, "Action": "sts:AssumeRole"}],
}


def create_role(iam: Any, name: str, bucket: str) -> None:
    """Create whatever is missing of a role and of its profile, which has the same name, and set the role's policies."""
    with suppress(iam.exceptions.EntityAlreadyExistsException):
        iam.create_role(RoleName=name, AssumeRolePolicyDocument=json.dumps(TRUST_IN_EC2))
    for policy in POLICIES_OF_ROLES[name]:
        document = Path(__file__).with_name(f"{policy}.json").read_text().replace("YOUR-BUCKET", bucket)
        iam.put_role_policy(RoleName=name, PolicyName=policy, PolicyDocument=document)
    with suppress(iam.exceptions.EntityAlreadyExistsException):
        iam.create_instance_profile(InstanceProfileName=name)
    if not iam.get_instance_profile(InstanceProfileName=name)["InstanceProfile"]["Roles"]:
        iam.add_role_to_instance_profile(InstanceProfileName=name, RoleName=name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bucket", help="the name of the S3 bucket that the crawls write to")
    bucket = parser.parse_args().bucket
    if not re.fullmatch(r"[a-z0-9][a-z0-9.-]{2,62}", bucket):
        parser.error(f"{bucket!r} is not the name of a bucket: give it in lower case, without s3:// or a path")
    try:
        for name in POLICIES_OF_ROLES:
            create_role(boto3.client("iam"), name, bucket)
            print(f"{name} may read and write s3://{bucket}")
    except (BotoCoreError, ClientError) as error:
        sys.exit(f"cannot create the roles: {error}")


if __name__ == "__main__":
    main()
