"""Discourse: its post webhooks come in, and flags go out to its own review queue."""

from collections.abc import Mapping
from contextlib import suppress
from http import HTTPStatus
from typing import Any

from pydantic import BaseModel

from comity.bridges.platform import SignedWebhook
from comity.bridges.posting import NotSentError, call
from comity.bridges.texts import joined, plain
from comity.review.intake.storing import Submission
from comity.review.items import Item

_INAPPROPRIATE = 4  # Among the types of action on a post.
_WHISPER = 4  # Among the types of post. Only staff see one.


class _Post(BaseModel):
    id: int
    raw: str | None = None
    cooked: str = ""
    username: str | None = None
    post_number: int | None = None
    post_type: int | None = None
    topic_title: str | None = None
    topic_archetype: str | None = None
    category_slug: str | None = None


class Discourse(SignedWebhook):
    name = "discourse"
    action = "flags what is blocked or removed"
    signature_header = "x-discourse-event-signature"

    def __init__(self, secret: str, url: str | None, api_key: str | None, username: str) -> None:
        super().__init__(secret)
        self.lacks = None if api_key else "COMITY_DISCOURSE_API_KEY"
        self._url = (url or "").rstrip("/")
        self._headers = {"Api-Key": api_key or "", "Api-Username": username}

    def read(self, headers: Mapping[str, str], event: dict[str, Any]) -> Submission | None:
        kind = headers.get("x-discourse-event")
        if "post" not in event or kind not in (None, "post_created", "post_edited", "post_recovered"):
            return None
        post = _Post.model_validate(event["post"])
        if post.topic_archetype == "private_message" or post.post_type == _WHISPER:
            return None
        text = joined(post.topic_title if post.post_number == 1 else None, post.raw or plain(post.cooked))
        if not text:
            return None
        return Submission(
            self.id_of(post.id, text=text),
            text,
            author=post.username,
            channel=post.category_slug,
            url=f"{self._url}/p/{post.id}",
            edited=kind == "post_edited",
        )

    async def act(self, item: Item) -> float:
        [post] = self.address_in(item.id)
        flag = {"id": post, "post_action_type_id": _INAPPROPRIATE, "flag_topic": False}
        try:
            return (await call("POST", f"{self._url}/post_actions.json", self._headers, flag)).wait
        except NotSentError as error:
            if error.status == HTTPStatus.FORBIDDEN and await self._is_flagged(post):
                return 0
            raise

    async def _is_flagged(self, post: int) -> bool:
        """Discourse refuses a second flag with the same status as a wrong key."""
        with suppress(NotSentError):
            reply = await call("GET", f"{self._url}/posts/{post}.json", self._headers)
            actions = reply.content.get("actions_summary", ())
            return any(action["id"] == _INAPPROPRIATE and action.get("acted") for action in actions)
        return False
