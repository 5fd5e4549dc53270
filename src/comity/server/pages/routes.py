"""A route for each static file, and one that tells a page who is using it."""

from importlib.resources import files
from importlib.resources.abc import Traversable
from pathlib import Path

from fastapi import FastAPI, Request, Response

from comity.server import limits
from comity.server.access import Access
from comity.server.errors import json_response
from comity.server.settings import Settings

_STATIC = Path(__file__).with_name("static")
_PAGES = {"index.html": "/", "docs.html": "/docs", "review.html": "/review"}
_SWAGGER_UI = files("fastapi_offline") / "static"
_MEDIA_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


def add_routes(app: FastAPI, access: Access, settings: Settings) -> None:
    @app.get("/whoami", include_in_schema=False)
    async def whoami(request: Request) -> Response:
        """Lets a page ask for a key before any work. It does not count towards the rate limit."""
        name, role = access.identify(request)
        server = {
            "has_keys": bool(settings.keys),
            "review": settings.review,
            "upload_bytes": limits.UPLOAD_BYTES,
        }
        return json_response(
            {"name": name, "role": str(role)} | server, headers={"Cache-Control": "no-store"}
        )

    for file in sorted(_STATIC.rglob("*.*")):
        name = file.relative_to(_STATIC).as_posix()
        if file.suffix in _MEDIA_TYPES and (settings.review or not name.startswith("review")):
            _add_file(app, _PAGES.get(name, f"/{name}"), file)
    for name in ("swagger-ui-bundle.js", "swagger-ui.css"):
        _add_file(app, f"/{name}", _SWAGGER_UI / name)


def _add_file(app: FastAPI, path: str, file: Traversable) -> None:
    content, media_type = file.read_bytes(), _MEDIA_TYPES[Path(file.name).suffix]

    @app.api_route(path, methods=["GET", "HEAD"], include_in_schema=False)
    async def static_file() -> Response:
        return Response(content, headers=_HEADERS, media_type=media_type)
