"""Imitates Microsoft.Network, which validates a written resource and fills in its fields."""

import uuid
from ipaddress import ip_address
from itertools import count

from sandbox.azure import account, tags
from sandbox.azure.errors import ArmError
from sandbox.azure.store import Resource, Store, type_of

LOAD_BALANCER = "Microsoft.Network/loadBalancers"
PUBLIC_IP = "Microsoft.Network/publicIPAddresses"
FRONTENDS = "frontendIPConfigurations"
# For each resource type, the list properties whose members have their own IDs. Every response
# includes these lists, even if they are empty.
CHILDREN = {
    LOAD_BALANCER: (
        FRONTENDS,
        "backendAddressPools",
        "loadBalancingRules",
        "probes",
        "inboundNatRules",
        "outboundRules",
    ),
    PUBLIC_IP: (),
    "Microsoft.Network/networkSecurityGroups": ("securityRules",),
    "Microsoft.Network/networkInterfaces": ("ipConfigurations",),
}


class Network:
    def __init__(self) -> None:
        self.store = Store()
        self._public = (str(ip_address("198.18.0.1") + n) for n in count())
        self._private = (str(ip_address("10.240.1.1") + n) for n in count())
        for resource_id, properties in account.seeds().items():
            self.put(resource_id, {"properties": properties})

    def put(self, resource_id: str, body: Resource) -> Resource:
        """Create or replace a resource, including its tags. Its ID keeps its original case."""
        old = self.store.find(resource_id) or {"id": resource_id, "properties": {}}
        asked = type_of(resource_id)
        kind = next((known for known in CHILDREN if known.lower() == asked.lower()), asked)
        resource = {
            "location": account.LOCATION,
            **body,
            "id": old["id"],
            "name": old["id"].rpartition("/")[2],
            "type": kind,
            "properties": {
                **(body.get("properties") or {}),
                "provisioningState": "Succeeded",
                "resourceGuid": old["properties"].get("resourceGuid") or str(uuid.uuid4()),
            },
        }
        if (given := resource.pop("tags", None)) is not None:
            resource["tags"] = tags.patched({}, "Replace", given)
        for member in CHILDREN.get(kind, ()):
            _identify_children(resource, member)
        if kind == PUBLIC_IP:
            self._complete_public_ip(resource["properties"], old["properties"])
        elif kind == LOAD_BALANCER:
            self._complete_frontends(resource, old)
        self.store.save(resource)
        return resource

    def delete(self, resource_id: str) -> None:
        if user := self._users().get(resource_id.lower()):
            message = f"Public IP address {resource_id} is still allocated to resource {user}."
            raise ArmError(400, "PublicIPAddressCannotBeDeleted", message)
        self.store.remove(resource_id)

    def shown(self, resources: list[Resource]) -> list[Resource]:
        """Return the resources as a GET shows them, with each public IP linked to its frontend."""
        users = self._users()

        def show(resource: Resource) -> Resource:
            if not (user := users.get(resource["id"].lower())):
                return resource
            used = {"ipConfiguration": {"id": _with_group(user, user.split("/")[4].lower())}}
            return {**resource, "properties": resource["properties"] | used}

        return list(map(show, resources))

    def _users(self) -> dict[str, str]:
        """Return the ID of the frontend that uses each public IP, by the IP's lower-case ID."""
        return {
            reference["id"].lower(): frontend["id"]
            for balancer in self.store.all(LOAD_BALANCER)
            for frontend in balancer["properties"][FRONTENDS]
            if (reference := frontend["properties"].get("publicIPAddress"))
        }

    def _complete_public_ip(self, properties: Resource, old: Resource) -> None:
        properties.pop("ipConfiguration", None)
        properties.setdefault("publicIPAddressVersion", "IPv4")
        properties.setdefault("publicIPAllocationMethod", "Static")
        properties.setdefault("ipTags", [])
        # Real Azure always chooses the address. Here a test may specify one, to create a public IP
        # with a known address.
        address = old.get("ipAddress") or properties.get("ipAddress")
        properties["ipAddress"] = address or next(self._public)

    def _complete_frontends(self, balancer: Resource, old: Resource) -> None:
        frontends = balancer["properties"][FRONTENDS]
        if len({"publicIPAddress" in frontend["properties"] for frontend in frontends}) > 1:
            message = f"Load balancer {balancer['id']} has both public and private frontends."
            raise ArmError(400, "LoadBalancerCannotHaveBothPublicAndPrivateFrontends", message)
        held = {
            frontend["id"].lower(): frontend["properties"].get("privateIPAddress")
            for frontend in old["properties"].get(FRONTENDS, ())
        }
        for frontend in frontends:
            properties = frontend["properties"]
            properties.setdefault("privateIPAllocationMethod", "Dynamic")
            if reference := properties.get("publicIPAddress"):
                target = reference["id"]
                if not self.store.find(target):
                    message = f"Resource {target} referenced by {balancer['id']} was not found."
                    raise ArmError(400, "InvalidResourceReference", message)
                group = target.split("/")[4].upper()
                properties["publicIPAddress"] = {"id": _with_group(target, group)}
            else:
                properties["subnet"] = {"id": properties["subnet"]["id"]}
                address = properties.get("privateIPAddress") or held.get(frontend["id"].lower())
                properties["privateIPAddress"] = address or next(self._private)


def _identify_children(resource: Resource, member: str) -> None:
    resource["properties"][member] = [
        {
            **child,
            "id": f"{resource['id']}/{member}/{child['name']}",
            "type": f"{resource['type']}/{member}",
            "properties": {**child.get("properties", {}), "provisioningState": "Succeeded"},
        }
        for child in resource["properties"].get(member) or ()
    ]


def _with_group(resource_id: str, spelling: str) -> str:
    """Return the ID with its resource group spelled as `spelling`.

    Resource Manager does not preserve the case of the resource group in references.
    """
    parts = resource_id.split("/")
    return "/".join([*parts[:4], spelling, *parts[5:]])
