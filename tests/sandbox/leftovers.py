"""Removes what a test has left, so that the servers do not slow down as a run goes on.

The objects are deleted in etcd. The namespace controller would make a hundred requests for each
namespace, and then wait for finalizers whose operator has ended. Watches see ordinary deletions.
"""

import json
import re
from base64 import b64decode, b64encode
from typing import Any
from urllib.request import Request, urlopen

from sandbox.stack import Sandbox

# etcd takes no more in one transaction.
MOST_OPERATIONS = 128


def remove_namespace(sandbox: Sandbox, name: str) -> None:
    """Remove it with its objects and load balancers, and cluster-wide objects named after it."""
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

    # The character 0 comes next after the slash.
    first, end = (b64encode(it.encode()).decode() for it in (folder, f"{folder[:-1]}0"))
    entries = call("range", {"key": first, "range_end": end, "keys_only": True}).get("kvs", [])
    deletions = [
        {"request_delete_range": {"key": entry["key"]}}
        for entry in entries
        if re.search(pattern, b64decode(entry["key"]).decode())
    ]
    for start in range(0, len(deletions), MOST_OPERATIONS):
        call("txn", {"success": deletions[start : start + MOST_OPERATIONS]})
