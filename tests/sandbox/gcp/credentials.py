"""Provides fake Google credentials: a service account key, and OAuth and metadata endpoints."""

import json
from pathlib import Path

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from flask import Blueprint, Response, jsonify, request

from sandbox.gcp.project import PROJECT

TOKEN = {"access_token": "sandbox", "token_type": "Bearer", "expires_in": 3600}

endpoints = Blueprint("credentials", __name__)


def write_key(path: Path, endpoint: str) -> None:
    pem = rsa.generate_private_key(65537, 2048).private_bytes(
        serialization.Encoding.PEM,
        serialization.PrivateFormat.PKCS8,
        serialization.NoEncryption(),
    )
    key = {
        "type": "service_account",
        "project_id": PROJECT,
        "private_key_id": "0" * 40,
        "private_key": pem.decode(),
        "client_email": f"sandbox@{PROJECT}.invalid",
        "client_id": "1",
        "token_uri": f"{endpoint}/token",
    }
    path.write_text(json.dumps(key, indent=2))


@endpoints.post("/token")
def _exchange() -> Response:
    return jsonify(TOKEN)


@endpoints.get("/computeMetadata/v1/instance/service-accounts/default/token")
def _from_metadata() -> Response:
    asked_properly = request.headers.get("Metadata-Flavor") == "Google"
    response = jsonify(TOKEN) if asked_properly else Response("Missing Metadata-Flavor\n", 403)
    response.headers["Metadata-Flavor"] = "Google"
    return response
