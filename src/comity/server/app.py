"""Putting the routes together."""

from importlib.metadata import version
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware

from comity.bridges.community import Community
from comity.server import limits
from comity.server.access import Access
from comity.server.errors import api_error, invalid, json_response
from comity.server.loading import Served
from comity.server.metrics import Metrics
from comity.server.pages import routes as pages
from comity.server.policies import ServerPolicy
from comity.server.protocols import openapi
from comity.server.protocols.bridges import routes as bridges
from comity.server.protocols.comity import routes as comity
from comity.server.protocols.comity import schemas as comity_schemas
from comity.server.protocols.comity import uploads
from comity.server.protocols.openai import routes as openai
from comity.server.protocols.openai import schemas as openai_schemas
from comity.server.protocols.perspective import routes as perspective
from comity.server.protocols.perspective import schemas as perspective_schemas
from comity.server.protocols.perspective.comments import Comments
from comity.server.protocols.review import routes as review
from comity.server.protocols.review import schemas as review_schemas
from comity.server.scoring import Scoring
from comity.server.settings import Settings
from comity.server.transport.gate import MODEL_HEADER, Gate


def create_app(settings: Settings, served: Served, shared: Path | None = None) -> FastAPI:
    """`shared` is the folder in which several workers keep their metrics and the rate limit."""
    metrics = Metrics(served.detector.stages, shared)
    access = Access(settings.api_keys, settings.rate_limit, shared, settings.named_keys)
    scoring = Scoring(served, metrics)
    policy = ServerPolicy(settings, shared)
    policy.apply(served)
    app = FastAPI(
        title="Comity",
        description="A toxic-comment detector that you run yourself.",
        version=version("comity"),
        # FastAPI's own docs pages load scripts from another host, and its traces would record keys.
        openapi_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False},
        redirect_slashes=False,
        exception_handlers={HTTPException: _no_such_route, RequestValidationError: _bad_query},
        lifespan=lambda _: policy.following(lambda: scoring.served),
    )

    @app.head("/healthz", include_in_schema=False)  # As uptime monitors ask.
    @app.get("/healthz")
    async def health() -> Response:
        """Answer once the model is loaded."""
        return Response(b'{"status":"ok"}', media_type="application/json")

    comity.add_routes(app, access, scoring, settings)
    perspective.add_routes(app, access, Comments(settings, scoring), settings.public_url)
    openai.add_routes(app, access, scoring)
    if settings.review:
        community = Community(settings.bridges, settings.review_page)
        submitter = review.add_routes(
            app, access, scoring, policy, settings, shared, community.destinations_of
        )
        bridges.add_routes(app, community, submitter, Path(settings.feedback_db))

    @app.get("/metrics", name="metrics", response_class=Response)
    async def report() -> Response:
        """Give request latency, and the comments that each stage answered, in Prometheus's text format."""
        return Response(metrics.text(), media_type=CONTENT_TYPE_LATEST)

    @app.get("/openapi.json", include_in_schema=False)
    async def describe() -> Response:
        schemas = [*comity_schemas.SCHEMAS, *perspective_schemas.SCHEMAS, *openai_schemas.SCHEMAS]
        schemas += review_schemas.SCHEMAS if settings.review else ()
        return json_response(openapi.document(app, schemas))

    pages.add_routes(app, access, settings)

    app.add_middleware(
        Gate,
        settings=settings,
        metrics=metrics,
        model_id=lambda: scoring.served.detector.model_id,
        body_limits=dict.fromkeys(["/batch", "/v1/score-file"], limits.UPLOAD_BYTES),
        private_prefix=review.PREFIX,
        error_formats={openai.MODERATIONS: openai.error_response, bridges.MATRIX: bridges.matrix_error},
    )
    if settings.cors_origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=settings.cors_origins,
            allow_methods=["GET", "POST"],
            allow_headers=["*"],
            expose_headers=["Retry-After", MODEL_HEADER, *uploads.HEADERS, *openai.HEADERS],
        )
    return app


async def _no_such_route(request: Request, error: HTTPException) -> Response:
    message = f"{error.detail}. The routes are listed at /docs."
    raise api_error(error.status_code, "NO_SUCH_ROUTE", message, dict(error.headers or {}))


async def _bad_query(request: Request, error: RequestValidationError) -> Response:
    first = error.errors()[0]
    name = str(first["loc"][-1])[:100]
    if first["type"] == "extra_forbidden":
        raise invalid(f"This route has no option '{name}'. Its options are listed at /docs.")
    raise invalid(f"Invalid value for '{name}': {first['msg']}.")
