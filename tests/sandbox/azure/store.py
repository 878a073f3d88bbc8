"""Stores the fake Azure subscription's resources by case-insensitive ID, each with an etag."""

import uuid
from collections.abc import Iterator
from typing import Any

from sandbox.azure.errors import ArmError

Resource = dict[str, Any]


def type_of(resource_id: str) -> str:
    """Return the type in a resource ID, such as `Microsoft.Network/virtualNetworks/subnets`."""
    namespace, *rest = resource_id.split("/")[6:]
    return "/".join([namespace, *rest[::2]])


class Store:
    def __init__(self) -> None:
        self._resources: dict[str, Resource] = {}

    def find(self, resource_id: str) -> Resource | None:
        return self._resources.get(resource_id.lower())

    def get(self, resource_id: str) -> Resource:
        if resource := self.find(resource_id):
            return resource
        parts = resource_id.split("/")
        name, group = "/".join(parts[6:]), parts[4]
        message = f"The Resource '{name}' under resource group '{group}' was not found."
        raise ArmError(404, "ResourceNotFound", message)

    def all(self, of_type: str, under: str = "") -> Iterator[Resource]:
        for key, resource in self._resources.items():
            if resource["type"].lower() == of_type.lower() and key.startswith(f"{under.lower()}/"):
                yield resource

    def save(self, resource: Resource) -> None:
        resource["etag"] = f'W/"{uuid.uuid4()}"'
        self._resources[resource["id"].lower()] = resource

    def remove(self, resource_id: str) -> None:
        del self._resources[resource_id.lower()]
