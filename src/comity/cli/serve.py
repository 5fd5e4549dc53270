"""`comity serve`: run the HTTP service."""

from functools import partial
from typing import Annotated, Any

import typer

from comity.bridges.settings import BridgeSettings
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


_bridge_option = partial(_option, rich_help_panel="Watching a community, with --review")


def serve(
    model: Annotated[
        str, _option("--model", "fast, balanced, accurate, or a model folder.", short="-m")
    ] = Settings.model,
    policy: Annotated[
        str | None, _option("--policy", "A preset, or a policy file, which is read again when it changes.")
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
    act: Annotated[
        bool, _bridge_option("--act", "Act on what is blocked or removed. Without it, bridges only watch.")
    ] = False,
    alert: Annotated[
        str | None,
        _bridge_option(
            "--alert", "A Discord or Slack webhook, for threats, blocks and people who may need help."
        ),
    ] = None,
    alert_text: Annotated[
        bool, _bridge_option("--alert-text", "Quote the start of the comment in each alert.")
    ] = False,
    discord_token: Annotated[
        str | None, _bridge_option("--discord-token", "Turns on the Discord bot.")
    ] = None,
    matrix_secret: Annotated[
        str | None, _bridge_option("--matrix-secret", "Turns on the bridge for Synapse's spam checker.")
    ] = None,
    discourse_secret: Annotated[
        str | None, _bridge_option("--discourse-secret", "Turns on the bridge for Discourse's webhooks.")
    ] = None,
    discourse_url: Annotated[
        str | None, _bridge_option("--discourse-url", "The forum's address, to flag posts at.")
    ] = None,
    discourse_api_key: Annotated[
        str | None, _bridge_option("--discourse-api-key", "The key to flag posts with.")
    ] = None,
    discourse_username: Annotated[
        str, _bridge_option("--discourse-username", "The user whose key that is.")
    ] = BridgeSettings.discourse_username,
    mastodon_secret: Annotated[
        str | None, _bridge_option("--mastodon-secret", "Turns on the bridge for Mastodon's webhooks.")
    ] = None,
    mastodon_url: Annotated[
        str | None, _bridge_option("--mastodon-url", "The server's address, to file reports at.")
    ] = None,
    mastodon_token: Annotated[
        str | None, _bridge_option("--mastodon-token", "The token to file reports with.")
    ] = None,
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
        bridges=BridgeSettings(
            act=act,
            alert=alert,
            alert_text=alert_text,
            discord_token=discord_token,
            matrix_secret=matrix_secret,
            discourse_secret=discourse_secret,
            discourse_url=discourse_url,
            discourse_api_key=discourse_api_key,
            discourse_username=discourse_username,
            mastodon_secret=mastodon_secret,
            mastodon_url=mastodon_url,
            mastodon_token=mastodon_token,
        ),
    )
    with needs_extra("server"):
        from comity.server.running import run
    run(settings)


def _split(values: list[str] | None) -> list[str]:
    """Allow commas between values. An empty value stays, to be refused: it is often an unset variable."""
    return [item for value in values or () for item in value.replace(",", " ").split() or [""]]
