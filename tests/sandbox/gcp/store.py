"""Stores the fake Google Cloud project's resources, by collection and name."""

import json
import re
import secrets
from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from typing import Any

from sandbox.gcp.errors import ApiError, invalid, not_found
from sandbox.gcp.project import PROJECT, REGION, ZONE

Resource = dict[str, Any]

GLOBAL = "global"
REGIONAL = f"regions/{REGION}"
ZONAL = f"zones/{ZONE}"
# The collections in each scope, with the kind of their members.
KINDS = {
    GLOBAL: {
        "firewalls": "firewall",
        "healthChecks": "healthCheck",
        "httpHealthChecks": "httpHealthCheck",
        "networks": "network",
    },
    REGIONAL: {
        "addresses": "address",
        "backendServices": "backendService",
        "forwardingRules": "forwardingRule",
        "subnetworks": "subnetwork",
        "targetPools": "targetPool",
    },
    ZONAL: {"instanceGroups": "instanceGroup", "instances": "instance"},
}
NAME = re.compile(r"[a-z]([-a-z0-9]{0,61}[a-z0-9])?")
PACIFIC = timezone(timedelta(hours=-8))


@dataclass(frozen=True)
class Collection:
    scope: str
    name: str

    @property
    def kind(self) -> str:
        return f"compute#{KINDS[self.scope][self.name]}"

    @property
    def path(self) -> str:
        return f"projects/{PROJECT}/{self.scope}/{self.name}"


class Store:
    def __init__(self, origin: str) -> None:
        self._origin = origin
        self._resources: defaultdict[Collection, dict[str, Resource]] = defaultdict(dict)

    def link(self, path: str) -> str:
        """Return the URL of `path`. It points at the stand-in, so clients never leave loopback."""
        return f"{self._origin}/compute/v1/{path}"

    def place(self, scope: str) -> Resource:
        """Return the `region` or `zone` field for a resource in `scope`. Global ones have none."""
        field = {REGIONAL: "region", ZONAL: "zone"}.get(scope)
        return {field: self.link(f"projects/{PROJECT}/{scope}")} if field else {}

    def members(self, collection: Collection) -> list[Resource]:
        return [resource for _, resource in sorted(self._resources[collection].items())]

    def get(self, collection: Collection, name_or_id: str) -> Resource:
        members = self._resources[collection]
        by_id = (resource for resource in members.values() if resource["id"] == name_or_id)
        if found := members.get(name_or_id) or next(by_id, None):
            return found
        raise not_found(f"{collection.path}/{name_or_id}")

    def insert(self, collection: Collection, fields: Resource) -> Resource:
        name = fields.get("name", "")
        if not isinstance(name, str) or not NAME.fullmatch(name):
            raise invalid("resource.name", name, f"Must be a match of regex '{NAME.pattern}'")
        path = f"{collection.path}/{name}"
        if name in self._resources[collection]:
            raise ApiError(409, "alreadyExists", f"The resource '{path}' already exists")
        resource = self._resources[collection][name] = {
            **fields,
            "kind": collection.kind,
            "id": new_id(),
            "creationTimestamp": now(),
            "selfLink": self.link(path),
            **self.place(collection.scope),
        }
        return resource

    def update(self, collection: Collection, name: str, fields: Resource) -> Resource:
        old = self.get(collection, name)
        fixed = ("kind", "id", "name", "creationTimestamp", "selfLink")
        new = {**fields, **{field: old[field] for field in fixed}, **self.place(collection.scope)}
        self._resources[collection][old["name"]] = new
        return new

    def delete(self, collection: Collection, name: str) -> Resource:
        resource = self.get(collection, name)
        path = f"{collection.path}/{resource['name']}"
        # The provider tries to delete resources that Services share, and matches on the text of
        # this error to recognise that one is still in use.
        if collection.name != "forwardingRules" and (user := self._user_of(resource, path)):
            message = f"The resource '{path}' is already being used by '{user['selfLink']}'"
            raise ApiError(400, "resourceInUseByAnotherResource", message)
        return self._resources[collection].pop(resource["name"])

    def _user_of(self, resource: Resource, path: str) -> Resource | None:
        others = (other for members in self._resources.values() for other in members.values())
        return next(
            (
                other
                for other in others
                if other is not resource and f'{path}"' in json.dumps(other)
            ),
            None,
        )


def new_id() -> str:
    """Return a resource ID: a 64-bit number as a string, too large to be exact as a double."""
    return str(2**62 + secrets.randbits(62))


def now() -> str:
    return datetime.now(PACIFIC).isoformat(timespec="milliseconds")
