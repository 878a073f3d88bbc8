"""Removes the objects that a test leaves behind, so that the servers stay fast during a run.

The objects are deleted directly in etcd, and watches see ordinary deletions. Deleting the namespace
through the API would take a hundred requests. It would also wait forever for finalizers, because
the test's operator has already exited.
"""

import json
import re
from base64 import b64decode, b64encode
from typing import Any
from urllib.request import Request, urlopen

from sandbox.stack import Sandbox

# etcd's limit on the number of operations in one transaction.
MOST_OPERATIONS = 128


def remove_namespace(sandbox: Sandbox, name: str) -> None:
    """Remove a namespace, its objects and load balancers, and cluster objects named after it."""
    _delete_keys(sandbox, "/registry/", rf"/{re.escape(name)}($|[/.-])")
    if sandbox.network:
        url = f"{sandbox.aws_endpoint}/sandbox/namespaces/{name}"
        urlopen(Request(url, method="DELETE")).close()


def remove_services(sandbox: Sandbox, namespace: str) -> None:
    _delete_keys(sandbox, f"/registry/services/specs/{namespace}/", "")


def _delete_keys(sandbox: Sandbox, folder: str, pattern: str) -> None:
    def call(method: str, request: object) -> Any:
        url = f"{sandbox.cluster.etcd}/v3/kv/{method}"
        with urlopen(url, json.dumps(request).encode()) as answer:
            return json.load(answer)

    # "0" follows "/" in ASCII, so this range covers exactly the keys under `folder`.
    first, end = (b64encode(it.encode()).decode() for it in (folder, f"{folder[:-1]}0"))
    entries = call("range", {"key": first, "range_end": end, "keys_only": True}).get("kvs", [])
    deletions = [
        {"request_delete_range": {"key": entry["key"]}}
        for entry in entries
        if re.search(pattern, b64decode(entry["key"]).decode())
    ]
    for start in range(0, len(deletions), MOST_OPERATIONS):
        call("txn", {"success": deletions[start : start + MOST_OPERATIONS]})
