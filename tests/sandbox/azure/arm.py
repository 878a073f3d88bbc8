"""The HTTP interface of the stand-in for Azure Resource Manager.

It accepts any bearer token, and treats every resource group as existing.
"""

import re
import threading
from urllib.parse import urlencode

from flask import Blueprint, request
from flask.typing import ResponseReturnValue

from sandbox.azure import account, tags
from sandbox.azure.errors import ArmError, invalid_content
from sandbox.azure.network import Network
from sandbox.azure.store import Resource

PAGE = 100
_GROUP = "/subscriptions/[^/]+/resourceGroups/[^/]+"
_RESOURCE = rf"{_GROUP}/providers/[^/]+(?:/[^/]+/[^/]+)+"
RESOURCE = re.compile(_RESOURCE, re.I)
TAGS = re.compile(rf"({_RESOURCE})/providers/Microsoft\.Resources/tags/default", re.I)
LIST = re.compile(rf"({_GROUP}|/subscriptions/[^/]+)/providers/([^/]+/[^/]+)", re.I)

endpoints = Blueprint("arm", __name__)
_network = Network()
_turn = threading.Lock()


@endpoints.errorhandler(ArmError)
def _refuse(error: ArmError) -> ResponseReturnValue:
    return error.body, error.status


@endpoints.route("/<path:path>", methods=["GET", "PUT", "PATCH", "DELETE", "POST"])
def _serve(path: str) -> ResponseReturnValue:
    path = f"/{path.strip('/')}"
    _admit(path)
    request.get_data()  # Read before locking, so that a slow client does not block others.
    with _turn:
        if found := TAGS.fullmatch(path):
            return _tags(found[1])
        if RESOURCE.fullmatch(path):
            return _resource(path)
        if (found := LIST.fullmatch(path)) and request.method == "GET":
            return _list(under=found[1], of_type=found[2])
    raise _unsupported()


def _admit(path: str) -> None:
    if not re.fullmatch(r"Bearer \S+", request.headers.get("Authorization", ""), re.I):
        message = "Authentication failed. The 'Authorization' header is missing or invalid."
        raise ArmError(401, "AuthenticationFailed", message)
    if not request.args.get("api-version"):
        message = "The api-version query parameter (?api-version=) is required for all requests."
        raise ArmError(400, "MissingApiVersionParameter", message)
    if not f"{path}/".lower().startswith(f"/subscriptions/{account.SUBSCRIPTION}/"):
        raise ArmError(404, "SubscriptionNotFound", f"The subscription of '{path}' was not found.")


def _list(*, under: str, of_type: str) -> Resource:
    # The token is the last ID of the previous page. Unlike an offset, it does not skip a resource
    # if another one is deleted between two pages.
    after = request.args.get("$skiptoken", "")
    rest = sorted(
        (found for found in _network.store.all(of_type, under) if found["id"].lower() > after),
        key=lambda resource: resource["id"].lower(),
    )
    page: Resource = {"value": _network.shown(rest[:PAGE])}
    if len(rest) > PAGE:
        host = request.headers.get("X-Forwarded-Host", request.host)
        last = rest[PAGE - 1]["id"].lower()
        query = urlencode({"api-version": request.args["api-version"], "$skiptoken": last})
        page["nextLink"] = f"http://{host}{request.path}?{query}"
    return page


def _resource(resource_id: str) -> ResponseReturnValue:
    old = _network.store.find(resource_id)
    if request.method == "GET":
        resource = _network.store.get(resource_id)
    elif request.method == "PUT":
        _check_etag(old)
        try:
            resource = _network.put(resource_id, _body())
        except (KeyError, TypeError, AttributeError) as error:
            raise invalid_content(f"a member is missing or of the wrong type ({error})") from None
    elif request.method == "PATCH":
        # Unlike the Tags API's Merge, this replaces the whole set.
        resource = _retag(resource_id, "Replace", _body().get("tags", {}))
    elif request.method == "DELETE":
        if old:
            _check_etag(old)
            _network.delete(resource_id)
        return "", 200 if old else 204
    else:
        raise _unsupported()
    return _network.shown([resource])[0], 200 if old else 201, {"ETag": resource["etag"]}


def _tags(resource_id: str) -> Resource:
    if request.method == "GET":
        resource = _network.store.get(resource_id)
    elif request.method == "PATCH":
        body = _body()
        properties = body.get("properties")
        given = properties.get("tags") if isinstance(properties, dict) else None
        resource = _retag(resource_id, body.get("operation"), given)
    else:
        raise _unsupported()
    return {
        "id": f"{resource['id']}/providers/Microsoft.Resources/tags/default",
        "name": "default",
        "type": "Microsoft.Resources/tags",
        "properties": {"tags": resource.get("tags", {})},
    }


def _retag(resource_id: str, operation: object, given: object) -> Resource:
    old = _network.store.get(resource_id)
    resource = {**old, "tags": tags.patched(old.get("tags", {}), operation, given)}
    _network.store.save(resource)
    return resource


def _check_etag(current: Resource | None) -> None:
    expected = request.headers.get("If-Match")
    if expected and not (current and expected in ("*", current["etag"])):
        message = f"Precondition failed: the etag {expected} is not the resource's."
        raise ArmError(412, "PreconditionFailed", message)


def _body() -> Resource:
    if not request.is_json:
        raise ArmError(415, "UnsupportedMediaType", "Only 'application/json' is supported.")
    body = request.get_json(silent=True)
    if not isinstance(body, dict):
        raise invalid_content("it is no JSON object")
    return body


def _unsupported() -> ArmError:
    return ArmError(400, "BadRequest", f"{request.method} {request.path} is not supported.")
