"""What an operator chooses."""

import re
from dataclasses import dataclass, field

from comity.errors import InputError

DEFAULT_FEEDBACK_DB = "comity-feedback.sqlite"

ORIGIN = re.compile(r"https?://([\w.-]+|\[[\da-f:.]+\])(:\d{1,5})?", re.ASCII | re.IGNORECASE)
_ADDRESS = re.compile(ORIGIN.pattern + r"(/[\w.~%-]*)*", ORIGIN.flags)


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
    allow_no_keys: bool = False
    rate_limit: int | None = None
    cors_origins: list[str] = field(default_factory=list)
    omit_unknown_attributes: bool = False
    feedback_db: str = DEFAULT_FEEDBACK_DB
    access_log: bool = False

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
        if not all(re.fullmatch(r"[\w.~=/:-]+", key, re.ASCII) for key in self.api_keys):
            raise InputError(
                "An API key is empty, or has a character other than letters, digits and -_.~=/: "
                "(separate several keys with commas)."
            )
