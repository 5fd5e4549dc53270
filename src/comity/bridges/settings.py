"""Which bridges and alerts an owner has turned on."""

import re
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from comity.errors import InputError

_HEADER_VALUES = ("discord_token", "discourse_api_key", "discourse_username", "mastodon_token")


@dataclass(frozen=True)
class BridgeSettings:
    act: bool = False
    alert: str | None = field(default=None, repr=False)
    alert_text: bool = False
    discord_token: str | None = field(default=None, repr=False)
    matrix_secret: str | None = field(default=None, repr=False)
    discourse_secret: str | None = field(default=None, repr=False)
    discourse_url: str | None = None
    discourse_api_key: str | None = field(default=None, repr=False)
    discourse_username: str = "system"
    mastodon_secret: str | None = field(default=None, repr=False)
    mastodon_url: str | None = None
    mastodon_token: str | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        """No error quotes a value, since most are secrets."""
        for name, value in vars(self).items():
            if isinstance(value, str) and (not value or value != value.strip()):
                raise InputError(f"{_variable(name)} is empty, or begins or ends with a space or line break.")
        for name in _HEADER_VALUES:
            if not re.fullmatch(r"[!-~]*", getattr(self, name) or ""):
                raise InputError(f"{_variable(name)} has a space, or a character that is not ASCII.")
        for name in ("alert", "discourse_url", "mastodon_url"):
            if (url := getattr(self, name)) and not _is_web_address(url):
                raise InputError(f"{_variable(name)} must be a URL that begins with https:// or http://.")
        for name, needed in (
            ("alert_text", "alert"),
            ("discourse_url", "discourse_secret"),
            ("discourse_api_key", "discourse_url"),
            ("mastodon_url", "mastodon_secret"),
            ("mastodon_token", "mastodon_url"),
        ):
            if getattr(self, name) and not getattr(self, needed):
                raise InputError(f"{_variable(name)} works only with {_variable(needed)}. Set that too.")


def _variable(name: str) -> str:
    return f"COMITY_{name.upper()} (--{name.replace('_', '-')})"


def _is_web_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return bool(re.fullmatch(r"https?://[!-~]+", url) and parts.hostname and parts.port != 0)
    except ValueError:
        return False
