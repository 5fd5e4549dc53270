"""What an operator chooses."""

import re
from dataclasses import dataclass, field

from comity.bridges.settings import BridgeSettings
from comity.errors import InputError
from comity.server.keys import read_named_key

DEFAULT_FEEDBACK_DB = "comity-feedback.sqlite"

ORIGIN = re.compile(r"https?://([\w.-]+|\[[\da-f:.]+\])(:\d{1,5})?", re.ASCII | re.IGNORECASE)
_ADDRESS = re.compile(ORIGIN.pattern + r"(/[\w.~%-]*)*", ORIGIN.flags)
_WEBHOOK = re.compile(ORIGIN.pattern + r"(/[!-~]*)?", ORIGIN.flags)


@dataclass(frozen=True)
class Settings:
    model: str = "balanced"
    policy: str | None = None
    all_labels: bool = False
    host: str = "127.0.0.1"
    port: int = 8000
    workers: int = 1
    public_url: str | None = None
    api_keys: list[str] = field(default_factory=list, repr=False)
    named_keys: list[str] = field(default_factory=list, repr=False)
    allow_no_keys: bool = False
    rate_limit: int | None = None
    cors_origins: list[str] = field(default_factory=list)
    omit_unknown_attributes: bool = False
    feedback_db: str = DEFAULT_FEEDBACK_DB
    access_log: bool = False
    review: bool = False
    review_sample: float = 0.1
    review_expire_days: float | None = None
    webhook: str | None = field(default=None, repr=False)
    webhook_secret: str | None = field(default=None, repr=False)
    bridges: BridgeSettings = field(default_factory=BridgeSettings)

    @property
    def keys(self) -> list[str]:
        """Every key, named or not."""
        return [*dict.fromkeys(self.api_keys), *(read_named_key(entry)[0] for entry in self.named_keys)]

    @property
    def url(self) -> str:
        """Where the server listens."""
        return f"http://[{self.host}]:{self.port}" if ":" in self.host else f"http://{self.host}:{self.port}"

    @property
    def review_page(self) -> str:
        """The address of the review page, for its moderators."""
        own = f"http://localhost:{self.port}" if self.host in ("0.0.0.0", "::") else self.url
        return f"{(self.public_url or own).rstrip('/')}/review"

    def __post_init__(self) -> None:
        if self.public_url is not None and not _ADDRESS.fullmatch(self.public_url):
            raise InputError(
                f"--public-url must be a URL such as https://example.org/comity, not {self.public_url!r}."
            )
        for origin in self.cors_origins:
            if origin != "*" and not ORIGIN.fullmatch(origin):
                raise InputError(
                    f"--cors-origin must be * or an origin such as https://example.org, not {origin!r}."
                )
        # Some clients put the key into their URL without escaping it.
        if not all(re.fullmatch(r"[\w.~=/:-]+", key, re.ASCII) for key in self.keys):
            raise InputError(
                "An API key is empty, or has a character other than letters, digits and -_.~=/: "
                "(separate several keys with commas)."
            )
        if len(set(self.keys)) < len(self.keys):
            raise InputError("A key is given twice. Give each name a key of its own.")
        self._check_review()

    def _check_review(self) -> None:
        if not self.review and (self.webhook or self.review_expire_days is not None):
            raise InputError("--webhook and --review-expire-days work only with --review.")
        if not self.review and self.bridges != BridgeSettings():
            raise InputError("--act, --alert and the secrets and tokens of bridges work only with --review.")
        if self.review and "*" in self.cors_origins and not self.keys:
            raise InputError("With --cors-origin * and no keys, any site could read the queue. Set a key.")
        if self.review and self.public_url and not (self.keys or self.allow_no_keys):
            raise InputError(
                "With --public-url and no keys, anyone who reaches that address would be an administrator of "
                "the queue. Set a key with --named-key NAME:admin:KEY, or pass --allow-no-keys."
            )
        if not 0 <= self.review_sample <= 1:
            raise InputError("--review-sample must be a share from 0 to 1, such as 0.1.")
        if self.review_expire_days is not None and not self.review_expire_days > 0:
            raise InputError("--review-expire-days must be above 0. Leave it out to keep texts for good.")
        if self.webhook is not None and not _WEBHOOK.fullmatch(self.webhook):
            raise InputError("--webhook must be a URL such as https://example.org/decisions.")
        if self.webhook and not self.webhook_secret:
            raise InputError("--webhook needs a secret to sign with. Set COMITY_WEBHOOK_SECRET.")
