"""Removes a namespace's AWS resources directly from moto's memory, to clean up after a test.

`DELETE /sandbox/namespaces/NAME` removes each load balancer, target group and security group whose
tags or description contain NAME as a whole word. Every controller's ownership tags contain it.
"""

import re
from collections.abc import Iterable

from flask import Blueprint
from moto.core.models import DEFAULT_ACCOUNT_ID
from moto.ec2.models import ec2_backends
from moto.elb.models import elb_backends
from moto.elbv2.models import elbv2_backends

from sandbox.aws.account import REGION

endpoints = Blueprint("leftovers", __name__)


@endpoints.delete("/<namespace>")
def _remove(namespace: str) -> tuple[str, int]:
    word = re.compile(rf"\b{re.escape(namespace)}\b")

    def is_named_in(texts: Iterable[str]) -> bool:
        return any(map(word.search, texts))

    classics = elb_backends[DEFAULT_ACCOUNT_ID][REGION].load_balancers
    for name in [name for name, it in classics.items() if is_named_in(it.tags.values())]:
        del classics[name]

    v2 = elbv2_backends[DEFAULT_ACCOUNT_ID][REGION]
    tags_of = v2.tagging_service.get_tag_dict_for_resource
    for resources in (v2.load_balancers, v2.target_groups):
        for arn in [arn for arn in resources if is_named_in(tags_of(arn).values())]:
            del resources[arn]

    ec2 = ec2_backends[DEFAULT_ACCOUNT_ID][REGION]
    for groups in ec2.groups.values():
        for group in list(groups.values()):
            if is_named_in([group.description, *ec2.tags.get(group.id, {}).values()]):
                del groups[group.id]
                ec2.tags.pop(group.id, None)
    return "", 204
