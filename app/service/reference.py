"""The OpenAPI description of the routes, and the page at /docs that shows it."""

from __future__ import annotations

from typing import Any

from fastapi import FastAPI
from jinja2 import Environment, PackageLoader
from pydantic import BaseModel

from okaeri.app.service.schemas import Problem

_SCHEMAS = "#/components/schemas/"
_REFUSALS = {
    401: "The API key is missing or wrong.",
    403: "A web page called a service that has no key.",
    413: "The body is too large.",
    422: "A field is at fault.",
    503: "No version is serving yet, or the disk cannot be written.",
}


def operation(body: type[BaseModel], answer: type[BaseModel]) -> dict[str, Any]:
    """Describes a route that reads its own body."""
    content = {"application/json": {"schema": {"$ref": _SCHEMAS + body.__name__}}}
    return {
        "response_model": answer,
        "responses": {
            status: {"model": Problem, "description": cause} for status, cause in _REFUSALS.items()
        },
        "openapi_extra": {"requestBody": {"required": True, "content": content}},
    }


def add_bodies(app: FastAPI, *bodies: type[BaseModel]) -> None:
    """FastAPI keeps the description that it makes first, so these additions last."""
    schemas = app.openapi()["components"]["schemas"]
    for body in bodies:
        schema = body.model_json_schema(ref_template=_SCHEMAS + "{model}")
        nested = schema.pop("$defs")
        schemas |= {body.__name__: schema} | nested


def page(description: dict[str, Any]) -> str:
    templates = Environment(loader=PackageLoader("okaeri.app.service", "."), autoescape=True)
    return templates.get_template("reference.html.jinja").render(description)
