"""Mastodon: its status webhooks come in, and reports go out to the server's own moderators."""

from collections.abc import Mapping
from http import HTTPStatus
from typing import Any
from urllib.parse import urlsplit

from pydantic import BaseModel

from comity.bridges.platform import SignedWebhook
from comity.bridges.posting import NotSentError, call
from comity.bridges.texts import joined, plain
from comity.review.intake.storing import Submission
from comity.review.items import Item


class _Account(BaseModel):
    id: int
    acct: str
    url: str | None = None

    @property
    def handle(self) -> str:
        """A local account's `acct` has no domain, and could be a name on another platform too."""
        domain = urlsplit(self.url or "").hostname
        return f"{self.acct}@{domain}" if domain and "@" not in self.acct else self.acct


class _Attachment(BaseModel):
    description: str | None = None


class _Option(BaseModel):
    title: str


class _Poll(BaseModel):
    options: list[_Option]


class _Status(BaseModel):
    id: int
    account: _Account
    content: str
    spoiler_text: str | None = None
    visibility: str = "public"
    url: str | None = None
    media_attachments: list[_Attachment] = []
    poll: _Poll | None = None


class Mastodon(SignedWebhook):
    name = "mastodon"
    action = "reports what is blocked or removed"
    signature_header = "x-hub-signature"

    def __init__(self, secret: str, url: str | None, token: str | None) -> None:
        super().__init__(secret)
        self.lacks = None if token else "COMITY_MASTODON_TOKEN"
        self._reports = f"{(url or '').rstrip('/')}/api/v1/reports"
        self._headers = {"Authorization": f"Bearer {token}"}

    def read(self, headers: Mapping[str, str], event: dict[str, Any]) -> Submission | None:
        if event.get("event") not in ("status.created", "status.updated"):
            return None
        status = _Status.model_validate(event.get("object"))
        text = joined(
            status.spoiler_text,
            plain(status.content),
            *(option.title for option in (status.poll.options if status.poll else ())),
            *(attachment.description for attachment in status.media_attachments),
        )
        if not text or status.visibility == "direct":
            return None
        return Submission(
            self.id_of(status.account.id, status.id, text=text),
            text,
            author=status.account.handle,
            channel=self.name,
            url=status.url,
            edited=event["event"] == "status.updated",
        )

    async def act(self, item: Item) -> float:
        account, status = map(str, self.address_in(item.id))
        who = "Comity" if item.decision is None else "A moderator, in Comity,"
        labels = ", ".join((item.decision or item).labels) or "against the policy"
        report = {
            "account_id": account,
            "comment": f"{who} marked post {status}: {labels}.",
            "forward": False,
        }
        try:
            return (await call("POST", self._reports, self._headers, report | {"status_ids": [status]})).wait
        except NotSentError as error:
            if error.status != HTTPStatus.NOT_FOUND:
                raise
        # A report may attach only what its sender can see, which a post for followers is not.
        return (await call("POST", self._reports, self._headers, report)).wait
