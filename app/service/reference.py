"""The OpenAPI description of the routes that read their own bodies, with examples."""

from typing import Any

from fastapi import FastAPI
from pydantic import BaseModel

from okaeri.app.service.schemas import Problem

Examples = dict[str, dict[str, Any]]

REQUESTS: Examples = {
    "A customer's home page": {"user_id": "u7", "k": 5},
    "A product page": {"anonymous_id": "c41", "placement": "similar", "item_id": "b2", "k": 5},
    "A guest's cart": {"placement": "bought-together", "cart": ["b2", "b9"], "k": 5},
    "A new visitor who searched": {"anonymous_id": "c42", "searches": [{"query": "cooking"}]},
    "A filtered list": {"user_id": "u7", "where": {"price": {"max": 1500}}, "exclude_bought": True},
}
_LINE = {"user_id": "u7", "event": "purchase", "order_id": "o1"}
POSTS: Examples = {
    "A view": {"events": [{"user_id": "u7", "item_id": "b2", "event_id": "e1"}]},
    "An order": {
        "events": [
            _LINE | {"item_id": "b2", "quantity": 2, "price": 880},
            _LINE | {"item_id": "b9", "quantity": 1, "price": 1200},
        ]
    },
    "A view after logging in": {
        "events": [{"user_id": "u7", "anonymous_id": "c41", "item_id": "b9"}]
    },
    "A search": {"searches": [{"anonymous_id": "c42", "query": "cooking"}]},
}

_SCHEMAS = "#/components/schemas/"
_REFUSALS = {
    401: "The API key is missing or wrong.",
    403: "A web page called a service that has no key.",
    413: "The body is too large.",
    422: "A field is at fault.",
    503: "No version is serving yet, or the disk cannot be written.",
}


def operation(body: type[BaseModel], answer: type[BaseModel], examples: Examples) -> dict[str, Any]:
    """The arguments of `app.post` that describe a route."""
    content = {
        "schema": {"$ref": _SCHEMAS + body.__name__},
        "examples": {name: {"value": value} for name, value in examples.items()},
    }
    return {
        "response_model": answer,
        "responses": {
            status: {"model": Problem, "description": cause} for status, cause in _REFUSALS.items()
        },
        "openapi_extra": {
            "requestBody": {"required": True, "content": {"application/json": content}}
        },
    }


def complete_description(app: FastAPI, *bodies: type[BaseModel], has_key: bool) -> None:
    """Add the bodies' schemas and the API key to the description, which FastAPI makes only once."""
    description = app.openapi()
    components = description["components"]
    for body in bodies:
        schema = body.model_json_schema(ref_template=_SCHEMAS + "{model}")
        nested = schema.pop("$defs")
        components["schemas"] |= {body.__name__: schema} | nested
    if has_key:
        components["securitySchemes"] = {"API key": {"type": "http", "scheme": "bearer"}}
        description["security"] = [{"API key": []}]
