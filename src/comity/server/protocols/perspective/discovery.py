"""The document from which Google's generic clients build their calls."""

from functools import cache
from typing import Any

from comity.server.protocols.openapi import definitions
from comity.server.protocols.perspective.schemas import SCHEMAS

NAME = "commentanalyzer"
VERSION = "v1alpha1"

# Clients refuse a query parameter that is not listed. Only the key has any effect here.
_PARAMETERS = "key access_token oauth_token fields callback quotaUser $.xgafv uploadType upload_protocol"


def document(root_url: str) -> dict[str, Any]:
    """`root_url` is where clients will send their comments, and ends in a slash."""
    parameters = {name: {"type": "string"} for name in _PARAMETERS.split()} | {
        "alt": {"type": "string", "default": "json"},
        "prettyPrint": {"type": "boolean"},
    }
    methods = {
        "analyze": _method("analyze", "AnalyzeComment", "Score a comment."),
        "suggestscore": _method("suggestscore", "SuggestCommentScore", "Store a comment's right scores."),
    }
    return {
        "kind": "discovery#restDescription",
        "discoveryVersion": "v1",
        "protocol": "rest",
        "id": f"{NAME}:{VERSION}",
        "name": NAME,
        "version": VERSION,
        "title": "Comity",
        "description": "Comity's replacement for the Perspective API.",
        "rootUrl": root_url,
        "baseUrl": root_url,
        "servicePath": "",
        "basePath": "",
        "batchPath": "batch",
        "parameters": {name: about | {"location": "query"} for name, about in parameters.items()},
        "resources": {"comments": {"methods": methods}},
        "schemas": _schemas(),
    }


def _method(name: str, message: str, description: str) -> dict[str, Any]:
    path = f"{VERSION}/comments:{name}"
    return {
        "id": f"{NAME}.comments.{name}",
        "description": description,
        "path": path,
        "flatPath": path,
        "httpMethod": "POST",
        "parameters": {},
        "parameterOrder": [],
        "request": {"$ref": f"{message}Request"},
        "response": {"$ref": f"{message}Response"},
    }


@cache
def _schemas() -> dict[str, Any]:
    return {
        name: {"id": name, **_converted(schema)} for name, schema in definitions(SCHEMAS, "{model}").items()
    }


def _converted(schema: dict[str, Any]) -> dict[str, Any]:
    """Rewrite JSON Schema in the discovery format, where a field has one type and may always be absent."""
    schema = next((choice for choice in schema.get("anyOf", ()) if choice.get("type") != "null"), {}) | schema
    result = {key: schema[key] for key in ("type", "$ref", "description") if key in schema}
    for key in ("items", "additionalProperties"):
        if key in schema:
            result[key] = _converted(schema[key])
    if "properties" in schema:
        result["properties"] = {name: _converted(field) for name, field in schema["properties"].items()}
    return result
