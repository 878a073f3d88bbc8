"""Defines the fake Azure subscription: its names, its credentials and its initial network."""

from typing import Any

TENANT = "11111111-1111-1111-1111-111111111111"
SUBSCRIPTION = "22222222-2222-2222-2222-222222222222"
CLIENT = "33333333-3333-3333-3333-333333333333"
SECRET = "sandbox-secret"
LOCATION = "eastus"
# The name is in mixed case, so that its upper-case and lower-case forms both differ from it. That
# exposes code that compares resource IDs case-sensitively.
GROUP = "MC_sandbox"
CLUSTER = "sandbox"
NODE = "node-0"
NETWORK = "sandbox-vnet"
SUBNET = "nodes"
SECURITY_GROUP = "sandbox-nsg"

_PROVIDERS = f"/subscriptions/{SUBSCRIPTION}/resourceGroups/{GROUP}/providers"
MACHINE_ID = f"{_PROVIDERS}/Microsoft.Compute/virtualMachines/{NODE}"


def seeds() -> dict[str, dict[str, Any]]:
    """Return the properties of the resources that the cloud provider expects to exist, by ID."""
    network = f"{_PROVIDERS}/Microsoft.Network"
    subnet = f"{network}/virtualNetworks/{NETWORK}/subnets/{SUBNET}"
    interface = f"{network}/networkInterfaces/{NODE}-nic"
    address = {
        "primary": True,
        "privateIPAddress": "10.240.0.4",
        "privateIPAddressVersion": "IPv4",
        "subnet": {"id": subnet},
    }
    return {
        subnet: {"addressPrefix": "10.240.0.0/16"},
        f"{network}/networkSecurityGroups/{SECURITY_GROUP}": {},
        interface: {"ipConfigurations": [{"name": "primary", "properties": address}]},
        MACHINE_ID: {"networkProfile": {"networkInterfaces": [{"id": interface}]}},
    }
