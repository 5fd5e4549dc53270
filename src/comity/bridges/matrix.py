"""Matrix: Synapse's spam checker, through the module `synapse-http-antispam`.

Synapse waits for the verdict on each event, so the action is the reply, and there is nothing to send later.
"""

import hmac
import re
from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import BaseModel

from comity.bridges.texts import joined, plain
from comity.review.intake.storing import Submission

_QUOTED_LINES = re.compile(r"\A(?:>.*\n)++\n")
_NOT_WORDS = re.compile(r"[\W_]+")


class _Event(BaseModel):
    event_id: str
    sender: str
    room_id: str
    content: dict[str, Any] = {}
    """Whatever the sender wrote. Nothing in it may cause an error, which would let the event pass."""


class Matrix:
    name = "matrix"
    action = "rejects what is blocked"

    def __init__(self, secret: str) -> None:
        self._authorization = f"Bearer {secret}".encode()

    def verify(self, headers: Mapping[str, str]) -> bool:
        return hmac.compare_digest(headers.get("authorization", "").encode(), self._authorization)

    def read(self, arguments: dict[str, Any]) -> Submission | None:
        """Take those of `check_event_for_spam`. An event with no text, as an encrypted one, gives None."""
        event = _Event.model_validate(arguments.get("event"))
        edit = _object(event.content, "m.new_content")
        if not (text := _without_repeats(*_texts(edit), *_texts(event.content))):
            return None
        return Submission(
            f"{self.name}:{event.event_id}",
            text,
            author=event.sender,
            channel=event.room_id,
            url=f"https://matrix.to/#/{event.room_id}/{event.event_id}",
            edited=bool(edit),
        )


def _texts(content: dict[str, Any]) -> Iterator[str]:
    """Clients differ in which body they show. Older ones begin a reply by quoting what it answers."""
    is_reply = "m.in_reply_to" in _object(content, "m.relates_to")
    if isinstance(body := content.get("body"), str):
        yield _QUOTED_LINES.sub("", body) if is_reply else body
    if isinstance(markup := content.get("formatted_body"), str):
        if is_reply and markup.startswith("<mx-reply>"):
            markup = markup.split("</mx-reply>", 1)[-1]
        yield plain(markup)
    yield from (content[field] for field in ("name", "topic") if isinstance(content.get(field), str))


def _without_repeats(*texts: str) -> str:
    """The bodies of one message mostly differ only in their markup."""
    by_words: dict[str, str] = {}
    for text in texts:
        by_words.setdefault(" ".join(_NOT_WORDS.split(text)).strip() or text.strip("* "), text)
    return joined(*by_words.values())


def _object(content: dict[str, Any], field: str) -> dict[str, Any]:
    return found if isinstance(found := content.get(field), dict) else {}
