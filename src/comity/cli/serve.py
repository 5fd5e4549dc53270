"""`comity serve`: run the HTTP service."""

from typing import Annotated, Any

import typer

from comity.errors import needs_extra
from comity.server.settings import DEFAULT_FEEDBACK_DB, Settings

FeedbackDb = Annotated[
    str, typer.Option(envvar="COMITY_FEEDBACK_DB", help="The SQLite file of feedback and the review queue.")
]
ReviewSample = Annotated[
    float,
    typer.Option(
        envvar="COMITY_REVIEW_SAMPLE", min=0, max=1, help="The share of allowed comments to queue too."
    ),
]


def _option(flag: str, help: str, variable: str | None = None, short: str | None = None, **more: Any) -> Any:
    variable = variable or flag.removeprefix("--").replace("-", "_").upper()
    return typer.Option(flag, *([short] if short else []), help=help, envvar=f"COMITY_{variable}", **more)


def serve(
    model: Annotated[
        str, _option("--model", "fast, balanced, accurate, or a model folder.", short="-m")
    ] = Settings.model,
    policy: Annotated[
        str | None, _option("--policy", "A policy file: your own thresholds and terms.")
    ] = None,
    all_labels: Annotated[
        bool,
        _option("--all-labels", "Score sexual and self_harm on /v1/score too, unless a request says not."),
    ] = False,
    host: Annotated[str, _option("--host", "The address to listen on.")] = Settings.host,
    port: Annotated[int, _option("--port", "0 picks a free one.", min=0, max=65535)] = Settings.port,
    workers: Annotated[int, _option("--workers", "Processes, each with its own model.", min=1)] = 1,
    public_url: Annotated[str | None, _option("--public-url", "The address outside a proxy.")] = None,
    api_keys: Annotated[
        list[str] | None, _option("--api-key", "A key that callers must send. Repeat for more.", "API_KEYS")
    ] = None,
    named_keys: Annotated[
        list[str] | None,
        _option(
            "--named-key", "NAME:ROLE:KEY, for a caller, moderator or admin. Repeat for more.", "NAMED_KEYS"
        ),
    ] = None,
    allow_no_keys: Annotated[bool, _option("--allow-no-keys", "Serve other machines without keys.")] = False,
    rate_limit: Annotated[
        int | None, _option("--rate-limit", "Requests a minute for each key.", min=1)
    ] = None,
    cors_origins: Annotated[
        list[str] | None,
        _option("--cors-origin", "A site whose pages may call. Repeat for more.", "CORS_ORIGINS"),
    ] = None,
    omit_unknown_attributes: Annotated[
        bool,
        _option("--omit-unknown-attributes", "Leave out SPAM and the like instead of refusing the call."),
    ] = False,
    feedback_db: FeedbackDb = DEFAULT_FEEDBACK_DB,
    access_log: Annotated[
        bool, _option("--access-log", "Log each request, without comments or keys.")
    ] = False,
    review: Annotated[bool, _option("--review", "Keep a queue for moderators, at /review.")] = False,
    review_sample: ReviewSample = Settings.review_sample,
    review_expire_days: Annotated[
        float | None, _option("--review-expire-days", "Erase queued texts when they are this old.")
    ] = None,
    webhook: Annotated[str | None, _option("--webhook", "A URL to post each decision to.")] = None,
    webhook_secret: Annotated[str | None, _option("--webhook-secret", "Signs the webhook's calls.")] = None,
) -> None:
    """Serve Comity's API, Perspective's, OpenAI's moderation route, and a page to try comments on."""
    settings = Settings(
        model=model,
        policy=policy,
        all_labels=all_labels,
        host=host,
        port=port,
        workers=workers,
        public_url=public_url,
        api_keys=_split(api_keys),
        named_keys=_split(named_keys),
        allow_no_keys=allow_no_keys,
        rate_limit=rate_limit,
        cors_origins=[origin.removesuffix("/") for origin in _split(cors_origins)],
        omit_unknown_attributes=omit_unknown_attributes,
        feedback_db=feedback_db,
        access_log=access_log,
        review=review,
        review_sample=review_sample,
        review_expire_days=review_expire_days,
        webhook=webhook,
        webhook_secret=webhook_secret,
    )
    with needs_extra("server"):
        from comity.server.running import run
    run(settings)


def _split(values: list[str] | None) -> list[str]:
    """Allow commas between values. An empty value stays, to be refused: it is often an unset variable."""
    return [item for value in values or () for item in value.replace(",", " ").split() or [""]]
