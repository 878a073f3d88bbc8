"""Creates the fake project's initial resources, and fills in Google's defaults on new ones."""

from ipaddress import ip_network

from sandbox.gcp import labels
from sandbox.gcp.project import NETWORK, NODE, SUBNETWORK
from sandbox.gcp.store import GLOBAL, REGIONAL, ZONAL, Collection, Resource, Store

NETWORKS = Collection(GLOBAL, "networks")
SUBNETWORKS = Collection(REGIONAL, "subnetworks")
PRIVATE_RANGE = "10.128.0.0/16"
# This range is reserved for benchmarks, so no real host has it. The ranges that are reserved for
# documentation are too small.
PUBLIC_RANGE = "198.18.0.0/16"

_private = ip_network(PRIVATE_RANGE).hosts()
_public = ip_network(PUBLIC_RANGE).hosts()


def seed(store: Store) -> None:
    network = store.insert(NETWORKS, {"name": NETWORK, "autoCreateSubnetworks": False})["selfLink"]
    subnetwork = {"name": SUBNETWORK, "network": network, "ipCidrRange": PRIVATE_RANGE}
    store.insert(SUBNETWORKS, subnetwork)
    instance = {
        "name": NODE,
        "status": "RUNNING",
        "tags": {"items": [NODE]},
        "networkInterfaces": [{"network": network, "networkIP": _allocate("INTERNAL")}],
    }
    store.insert(Collection(ZONAL, "instances"), instance)


def completed(store: Store, collection: Collection, fields: Resource) -> Resource:
    if collection.name == "addresses":
        return _address(fields)
    if collection.name == "forwardingRules":
        return _forwarding_rule(store, fields)
    return fields


def _address(fields: Resource) -> Resource:
    address = {"addressType": "EXTERNAL", "networkTier": "PREMIUM", **fields, "status": "RESERVED"}
    address["address"] = fields.get("address") or _allocate(address["addressType"])
    return address


def _forwarding_rule(store: Store, fields: Resource) -> Resource:
    rule = {
        "description": "",
        "IPProtocol": "TCP",
        "loadBalancingScheme": "EXTERNAL",
        "networkTier": "PREMIUM",
        **fields,
    }
    scheme = str(rule["loadBalancingScheme"])
    rule["IPAddress"] = fields.get("IPAddress") or _allocate(scheme)
    if scheme.startswith("INTERNAL"):
        rule.setdefault("network", store.get(NETWORKS, NETWORK)["selfLink"])
        rule.setdefault("subnetwork", store.get(SUBNETWORKS, SUBNETWORK)["selfLink"])
    # According to the API's discovery document, only setLabels can add labels to a forwarding rule.
    # So drop the labels in the request.
    labels.replace(rule, {})
    return rule


def _allocate(scheme: str) -> str:
    return str(next(_private if scheme.startswith("INTERNAL") else _public))
