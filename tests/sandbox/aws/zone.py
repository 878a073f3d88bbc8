"""A minimal DNS zone in place of Route 53.

The ingress operator's stand-in writes records to it. A test can read the records, and can set the
names for which writes are denied.
"""

from flask import Blueprint, request

endpoints = Blueprint("zone", __name__)
_targets: dict[str, list[str]] = {}
_refused: list[str] = []


@endpoints.get("")
def _read() -> dict[str, list[str]]:
    return _targets


@endpoints.put("/refused")
def _refuse() -> tuple[str, int]:
    _refused[:] = request.get_json()
    return "", 204


@endpoints.route("/names/<name>", methods=["PUT", "DELETE"])
def _change(name: str) -> tuple[str, int]:
    if name in _refused:
        return "AccessDenied: not authorized to perform route53:ChangeResourceRecordSets", 403
    if request.method == "PUT":
        _targets[name] = request.get_json()
    else:
        _targets.pop(name, None)
    return "", 204
