"""Routes each request to the Compute API's stand-in, and returns the response body."""

from collections import defaultdict
from collections.abc import Mapping

from sandbox.gcp import defaults, labels, paging
from sandbox.gcp.errors import not_found
from sandbox.gcp.operations import Operations
from sandbox.gcp.project import PROJECT, ZONE
from sandbox.gcp.store import KINDS, REGIONAL, Collection, Resource, Store

ZONES = f"projects/{PROJECT}/zones"
UPDATABLE = ("backendServices", "firewalls", "healthChecks", "httpHealthChecks")


class Compute:
    def __init__(self, origin: str) -> None:
        self._store = Store(origin)
        self._operations = Operations(self._store)
        self._by_request: dict[tuple[str, str, str], Resource] = {}
        self._group_members: defaultdict[str, list[str]] = defaultdict(list)
        defaults.seed(self._store)

    def answer(self, method: str, path: str, query: Mapping[str, str], body: Resource) -> Resource:
        """Handle one request. A write that repeats a `requestId` returns the first operation."""
        if method == "GET" or "requestId" not in query:
            return self._route(method, path, query, body)
        key = (method, path, query["requestId"])
        if key not in self._by_request:
            self._by_request[key] = self._route(method, path, query, body)
        return self._by_request[key]

    def _route(self, method: str, path: str, query: Mapping[str, str], body: Resource) -> Resource:
        if (method, path) == ("GET", ZONES):
            return self._zones(query)
        collection, rest = _parse(path)
        store = self._store
        match method, collection.name, rest:
            case ("GET", "operations", [name]) | ("POST", "operations", [name, "wait"]):
                return self._operations.poll(collection.scope, name)
            case _, "operations", _:
                raise not_found(path)
            case "GET", _, []:
                return {
                    "kind": f"{collection.kind}List",
                    "id": collection.path,
                    "selfLink": store.link(collection.path),
                    **paging.page(store.members(collection), query),
                }
            case "GET", _, [name]:
                return store.get(collection, name)
            case "POST", _, []:
                fields = defaults.completed(store, collection, body)
                verb, target = "insert", store.insert(collection, fields)
            case "DELETE", _, [name]:
                verb, target = "delete", store.delete(collection, name)
            case "PUT", kind, [name] if kind in UPDATABLE:
                verb, target = "update", store.update(collection, name, body)
            case "PATCH", kind, [name] if kind in UPDATABLE:
                fields = {**store.get(collection, name), **body}
                verb, target = "patch", store.update(collection, name, fields)
            case "POST", "forwardingRules", [name, "setLabels"]:
                rule = store.get(collection, name)
                work = labels.accept(store, collection, rule, body)
                return self._operations.begin(collection.scope, "setLabels", rule, work)
            case "POST", "targetPools", [name, "addInstance" | "removeInstance" as verb]:
                target = store.get(collection, name)
                _change_members(target.setdefault("instances", []), verb, body)
            case "POST", "instanceGroups", [name, "addInstances" | "removeInstances" as verb]:
                target = store.get(collection, name)
                _change_members(self._group_members[target["id"]], verb, body)
            case "POST", "instanceGroups", [name, "listInstances"]:
                members = self._group_members[store.get(collection, name)["id"]]
                items = [{"instance": link, "status": "RUNNING"} for link in members]
                listed = {"items": items} if items else {}
                return {"kind": "compute#instanceGroupsListInstances", **listed}
            case _:
                raise not_found(path)
        return self._operations.begin(collection.scope, verb, target)

    def _zones(self, query: Mapping[str, str]) -> Resource:
        zone = {
            "kind": "compute#zone",
            "name": ZONE,
            "status": "UP",
            "selfLink": self._store.link(f"{ZONES}/{ZONE}"),
            **self._store.place(REGIONAL),
        }
        return {"kind": "compute#zoneList", **paging.page([zone], query)}


def _parse(path: str) -> tuple[Collection, list[str]]:
    for scope, collections in KINDS.items():
        prefix = f"projects/{PROJECT}/{scope}/"
        name, *rest = path.removeprefix(prefix).split("/")
        if path.startswith(prefix) and (name in collections or name == "operations"):
            return Collection(scope, name), rest
    raise not_found(path)


def _change_members(members: list[str], verb: str, body: Resource) -> None:
    named = [each["instance"] for each in body.get("instances", [])]
    members[:] = [link for link in members if link not in named]
    if verb.startswith("add"):
        members.extend(named)
