"""Putting the routes together."""

from collections.abc import Awaitable, Callable
from importlib.metadata import version
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.routing import APIRoute
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware

from comity.detector import Detector
from comity.server import api, limits, openapi, uploads
from comity.server.access import Access
from comity.server.gate import Gate
from comity.server.metrics import Metrics
from comity.server.perspective import routes as perspective
from comity.server.perspective import schemas
from comity.server.perspective.comments import Comments
from comity.server.refusals import json_response, refused
from comity.server.scoring import Scoring
from comity.server.settings import Settings

_STATIC = Path(__file__).with_name("static")
_PAGE_FILES = {
    "/": ("index.html", "text/html"),
    "/docs": ("docs.html", "text/html"),
    "/page.js": ("page.js", "text/javascript"),
    "/docs.js": ("docs.js", "text/javascript"),
    "/style.css": ("style.css", "text/css"),
}
_PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


def create_app(settings: Settings, detector: Detector, shared: Path | None = None) -> FastAPI:
    """`shared` is the folder in which several workers keep their metrics and the rate limit."""
    app = FastAPI(
        title="Comity",
        description="A toxic-comment detector that you run yourself.",
        version=version("comity"),
        # FastAPI's own docs pages load scripts from another host, and its traces would record keys.
        openapi_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False},
        redirect_slashes=False,
        exception_handlers={HTTPException: _no_such_route},
    )
    metrics = Metrics(detector.stages, shared)
    access = Access(settings.api_keys, settings.rate_limit, shared)
    scoring = Scoring(detector, metrics)

    @app.head("/healthz", include_in_schema=False)  # As uptime monitors ask.
    @app.get("/healthz")
    async def health() -> Response:
        """Answer once the model is loaded."""
        return Response(b'{"status":"ok"}', media_type="application/json")

    api.add_routes(app, access, scoring)
    perspective.add_routes(app, access, Comments(settings, scoring), settings.public_url)

    @app.get("/metrics", name="metrics", response_class=Response)
    async def report() -> Response:
        """Give request latency, and the comments that each stage answered, in Prometheus's text format."""
        return Response(metrics.text(), media_type=CONTENT_TYPE_LATEST)

    @app.get("/openapi.json", include_in_schema=False)
    async def describe() -> Response:
        return json_response(openapi.document(app, [*api.SCHEMAS, *schemas.SCHEMAS]))

    for path, (name, media_type) in _PAGE_FILES.items():
        app.add_api_route(
            path, _page_file(name, media_type), methods=["GET", "HEAD"], include_in_schema=False
        )

    body_limits = dict.fromkeys(["/batch", "/v1/score-file"], limits.UPLOAD_BYTES)
    routes = {route.path: route for route in app.routes if isinstance(route, APIRoute)}
    direct = {path: routes[path] for path in ("/v1/score", perspective.ANALYZE)}
    app.add_middleware(Gate, settings, metrics, body_limits, direct)
    if settings.cors_origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=settings.cors_origins,
            allow_methods=["GET", "POST"],
            allow_headers=["*"],
            expose_headers=["Retry-After", *uploads.HEADERS],
        )
    return app


def _page_file(name: str, media_type: str) -> Callable[[], Awaitable[Response]]:
    content = (_STATIC / name).read_bytes()

    async def page_file() -> Response:
        return Response(content, headers=_PAGE_HEADERS, media_type=media_type)

    return page_file


async def _no_such_route(request: Request, error: HTTPException) -> Response:
    message = f"{error.detail}. The routes are listed at /docs."
    return refused(error.status_code, "NO_SUCH_ROUTE", message, dict(error.headers or {})).response()
