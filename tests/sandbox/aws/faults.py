"""Lets a test inject a fault into a Service's load balancer.

`PUT /sandbox/services/NAMESPACE/NAME` takes `{"state": "failed", "unhealthyPorts": [443]}`. Both
fields are optional. Each request replaces the previous one, so `{}` clears the fault.
"""

from collections.abc import Mapping
from typing import Literal

from flask import Flask, request
from pydantic import BaseModel, Field, ValidationError

PATH_PREFIX = "/sandbox/"
# The ownership tags in which the different controllers record the Service's namespace and name.
MARKS = ("kubernetes.io/service-name", "service.k8s.aws/stack", "service.eks.amazonaws.com/stack")


class Fault(BaseModel, extra="forbid", strict=True):
    state: Literal["provisioning", "failed", "active_impaired"] | None = None
    unhealthy_ports: list[int] = Field(default=[], alias="unhealthyPorts")


app = Flask(__name__)
_by_service: dict[str, Fault] = {}


def of(tags: Mapping[str, str]) -> Fault:
    """Return the fault of the load balancer that has these tags.

    Faults are stored by Service, so a test can set one before the load balancer exists.
    """
    services = (tags[mark] for mark in MARKS if mark in tags)
    return next((_by_service[name] for name in services if name in _by_service), Fault())


@app.put(f"{PATH_PREFIX}services/<namespace>/<name>")
def _set(namespace: str, name: str) -> tuple[str, int]:
    try:
        _by_service[f"{namespace}/{name}"] = Fault.model_validate_json(request.get_data())
    except ValidationError as error:
        return f"{error}\n", 400
    return "", 204
