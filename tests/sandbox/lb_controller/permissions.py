"""Keeps the inbound rules of a load balancer's own security group in sync with its listeners."""

from typing import Any

from sandbox.lb_controller.model import Listener

# A protocol, the first and the last port, and a CIDR.
Permission = tuple[str, int, int, str]


def enforce(ec2: Any, group: Any, listeners: list[Listener]) -> None:
    """Admit each listener's sources to its port, and revoke every other range."""
    wanted = {
        ("udp" if it.protocol == "UDP" else "tcp", it.port, it.port, cidr)
        for it in listeners
        for cidr in it.sources
    }
    held = {
        (it["IpProtocol"], it.get("FromPort", -1), it.get("ToPort", -1), cidr)
        for it in group.get("IpPermissions", [])
        for source in it["IpRanges"] + it["Ipv6Ranges"]
        for cidr in [source.get("CidrIp") or source["CidrIpv6"]]
    }
    for call, permissions in (
        (ec2.revoke_security_group_ingress, held - wanted),
        (ec2.authorize_security_group_ingress, wanted - held),
    ):
        if permissions:
            call(GroupId=group["GroupId"], IpPermissions=[_request(it) for it in permissions])


def _request(permission: Permission) -> dict[str, object]:
    protocol, first, last, cidr = permission
    ranges, key = ("Ipv6Ranges", "CidrIpv6") if ":" in cidr else ("IpRanges", "CidrIp")
    return {"IpProtocol": protocol, "FromPort": first, "ToPort": last, ranges: [{key: cidr}]}
