"""The OpenAPI document.

FastAPI reads and parses a declared body before any check of the key. So the routes read their own bodies, and
name their schemas through `openapi_extra`.
"""

from collections.abc import Iterable
from typing import Any

from fastapi import FastAPI
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from comity.server.errors import ErrorResponse

_REFERENCE = "#/components/schemas/{model}"
_KEY_SCHEMES = {
    "bearer": {"type": "http", "scheme": "bearer"},
    "query": {"type": "apiKey", "in": "query", "name": "key"},
}


def errors(schema: type[BaseModel] = ErrorResponse) -> dict[int | str, dict[str, Any]]:
    return {"default": {"description": "An error.", "content": _content(schema)}}


def operation(
    request: type[BaseModel] | str | None,
    response: type[BaseModel] | str,
    error: type[BaseModel] = ErrorResponse,
) -> dict[str, Any]:
    """Describe a guarded route, as arguments for its decorator. A string is the media type of a raw body."""
    extra = {
        **({} if request is None else {"requestBody": {"required": True, "content": _content(request)}}),
        "responses": {"200": {"content": _content(response)}},
        "security": [{}, *({name: []} for name in _KEY_SCHEMES)],
    }
    return {"openapi_extra": extra, "responses": errors(error)}


def document(app: FastAPI, schemas: Iterable[type[BaseModel]]) -> dict[str, Any]:
    """`schemas` are those that the routes named."""
    found = app.openapi()
    for methods in found["paths"].values():
        for described in methods.values():
            # The security schemes describe the key. As a parameter, an API page would show it in clear.
            described["parameters"] = [
                each for each in described.get("parameters", ()) if each["name"] != "key"
            ]
    components = found.get("components", {}).get("schemas", {})
    components |= definitions([*schemas, ErrorResponse], _REFERENCE)
    return found | {
        "components": {"schemas": components, "securitySchemes": _KEY_SCHEMES},
        "servers": [{"url": "."}],
    }


def definitions(schemas: Iterable[type[BaseModel]], reference: str) -> dict[str, Any]:
    """Return JSON Schema for these models and all that they hold, by name."""
    _, whole = models_json_schema([(schema, "validation") for schema in schemas], ref_template=reference)
    return dict(whole["$defs"])


def _content(body: type[BaseModel] | str) -> dict[str, Any]:
    if isinstance(body, str):
        return {body: {"schema": {"type": "string", "format": "binary"}}}
    return {"application/json": {"schema": {"$ref": _REFERENCE.format(model=body.__name__)}}}
