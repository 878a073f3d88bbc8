"""Imitates the Compute API's asynchronous Operations.

An operation with pending work does that work only when it is first polled.
"""

from collections.abc import Callable

from sandbox.gcp.errors import ApiError, not_found
from sandbox.gcp.store import Collection, Resource, Store, new_id, now


class Operations:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._by_path: dict[str, Resource] = {}
        self._work: dict[str, Callable[[], None]] = {}

    def begin(
        self, scope: str, verb: str, target: Resource, work: Callable[[], None] | None = None
    ) -> Resource:
        """Record an operation: DONE at once, unless it has `work`."""
        number = new_id()
        name = f"operation-{number}"
        path = _path(scope, name)
        operation = self._by_path[path] = {
            "kind": "compute#operation",
            "id": number,
            "name": name,
            "operationType": verb,
            "targetLink": target["selfLink"],
            "targetId": target["id"],
            "status": "RUNNING",
            "progress": 0,
            "insertTime": now(),
            "startTime": now(),
            "selfLink": self._store.link(path),
            **self._store.place(scope),
        }
        if work:
            self._work[path] = work
        else:
            _finish(operation)
        return operation

    def poll(self, scope: str, name: str) -> Resource:
        path = _path(scope, name)
        if path not in self._by_path:
            raise not_found(path)
        operation = self._by_path[path]
        if work := self._work.pop(path, None):
            try:
                work()
            except ApiError as error:
                operation.update(error.as_outcome())
            _finish(operation)
        return operation


def _path(scope: str, name: str) -> str:
    return f"{Collection(scope, 'operations').path}/{name}"


def _finish(operation: Resource) -> None:
    operation.update(status="DONE", progress=100, endTime=now())
