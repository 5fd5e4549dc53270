"""A route for each static file."""

from collections.abc import Awaitable, Callable
from pathlib import Path

from fastapi import FastAPI, Response

_FILES = {
    "/": ("index.html", "text/html"),
    "/docs": ("docs.html", "text/html"),
    "/page.js": ("page.js", "text/javascript"),
    "/docs.js": ("docs.js", "text/javascript"),
    "/style.css": ("style.css", "text/css"),
}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


def add_routes(app: FastAPI) -> None:
    for path, (name, media_type) in _FILES.items():
        app.add_api_route(path, _endpoint(name, media_type), methods=["GET", "HEAD"], include_in_schema=False)


def _endpoint(name: str, media_type: str) -> Callable[[], Awaitable[Response]]:
    content = Path(__file__).with_name(name).read_bytes()

    async def static_file() -> Response:
        return Response(content, headers=_HEADERS, media_type=media_type)

    return static_file
