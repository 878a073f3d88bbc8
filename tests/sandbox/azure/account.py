"""The made-up subscription: its names, its credentials and the network that it starts with."""

from typing import Any

TENANT = "11111111-1111-1111-1111-111111111111"
SUBSCRIPTION = "22222222-2222-2222-2222-222222222222"
CLIENT = "33333333-3333-3333-3333-333333333333"
SECRET = "sandbox-secret"
LOCATION = "eastus"
# In mixed case, so that both its upper and its lower case are other spellings.
GROUP = "MC_sandbox"
CLUSTER = "sandbox"
NODE = "node-0"
NETWORK = "sandbox-vnet"
SUBNET = "nodes"
SECURITY_GROUP = "sandbox-nsg"

_PROVIDERS = f"/subscriptions/{SUBSCRIPTION}/resourceGroups/{GROUP}/providers"
MACHINE_ID = f"{_PROVIDERS}/Microsoft.Compute/virtualMachines/{NODE}"


def seeds() -> dict[str, dict[str, Any]]:
    """The properties of what the provider expects to find, by id."""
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
