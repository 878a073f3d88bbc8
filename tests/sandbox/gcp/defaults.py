"""What the project holds from the start, and what Google fills in on a new resource."""

from ipaddress import ip_network

from sandbox.gcp import labels
from sandbox.gcp.project import NETWORK, NODE, SUBNETWORK
from sandbox.gcp.store import GLOBAL, REGIONAL, ZONAL, Collection, Resource, Store

NETWORKS = Collection(GLOBAL, "networks")
SUBNETWORKS = Collection(REGIONAL, "subnetworks")
PRIVATE_RANGE = "10.128.0.0/16"
# Set aside for benchmarks, so nobody's. The ranges for documentation are too small.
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
    # By the discovery document, only setLabels can add a rule's labels.
    labels.replace(rule, {})
    return rule


def _allocate(scheme: str) -> str:
    return str(next(_private if scheme.startswith("INTERNAL") else _public))
