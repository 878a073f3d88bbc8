"""A stand-in for Microsoft Entra's token endpoints. lbsteward uses the v2.0 endpoint, and the cloud
provider uses the v1 endpoint.
"""

import secrets
import time

from flask import Blueprint, request
from flask.typing import ResponseReturnValue

from sandbox.azure import account

LIFETIME_SECONDS = 3599
JWT_BEARER = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer"

current = Blueprint("current", __name__)
older = Blueprint("older", __name__)


@current.post("/<tenant>/oauth2/v2.0/token")
def _token(tenant: str) -> ResponseReturnValue:
    if not request.form.get("scope", "").endswith("/.default"):
        return _error(400, "invalid_scope", 1002012, "The scope must end in /.default.")
    return _refusal(tenant) or {
        "token_type": "Bearer",
        "access_token": secrets.token_hex(16),
        "expires_in": LIFETIME_SECONDS,
        "ext_expires_in": LIFETIME_SECONDS,
    }


@older.get("/metadata/endpoints")
def _endpoints() -> ResponseReturnValue:
    """Return the metadata from which the cloud provider learns the token endpoint."""
    return {"authentication": {"loginEndpoint": request.host_url, "audiences": [request.host_url]}}


@older.post("/<tenant>/oauth2/token")
def _older_token(tenant: str) -> ResponseReturnValue:
    return _refusal(tenant) or {
        "token_type": "Bearer",
        "access_token": secrets.token_hex(16),
        "expires_in": str(LIFETIME_SECONDS),
        "expires_on": str(int(time.time()) + LIFETIME_SECONDS),
    }


def _refusal(tenant: str) -> ResponseReturnValue | None:
    """Return the error response for a token request, or None if the request is valid."""
    form = request.form
    if tenant != account.TENANT:
        return _error(400, "invalid_request", 90002, f"Tenant '{tenant}' not found.")
    if form.get("grant_type") != "client_credentials":
        return _error(400, "unsupported_grant_type", 70003, "The grant type is not supported.")
    if form.get("client_id") != account.CLIENT:
        return _error(400, "unauthorized_client", 700016, "The application was not found.")
    if form.get("client_assertion") and form.get("client_assertion_type") == JWT_BEARER:
        return None
    if form.get("client_secret") != account.SECRET:
        return _error(401, "invalid_client", 7000215, "Invalid client secret provided.")
    return None


def _error(status: int, error: str, code: int, text: str) -> ResponseReturnValue:
    description = f"AADSTS{code}: {text}"
    return {"error": error, "error_description": description, "error_codes": [code]}, status
