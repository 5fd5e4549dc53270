"""The messages of the review routes. The records inside them are those of `comity.review`."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, RootModel

from comity.explaining.spans import Span
from comity.review import items, overview, queue, search
from comity.review.intake.storing import Receipt
from comity.review.learning.models import KnownModel, Switch
from comity.server import limits

LARGEST_PAGE = 1_000

Name = Annotated[str, BeforeValidator(lambda value: str(value) if type(value) is int else value)]
"""Platforms often number their comments, users and channels."""
Number = Annotated[int, Field(ge=0, lt=2**63)]
_SESSION = "Any word that tells apart two people, or tabs, with the same key."


class Message(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)


class NewItem(Message):
    id: Name
    """The platform's own. A number is taken as a string."""
    text: str
    author: Name | None = None
    channel: Name | None = None
    url: str | None = None
    """Where moderators can see the comment. It is shown as text."""
    reply_to: str | None = None
    """The text of the comment that this one answers."""
    reply_to_author: Name | None = None


class NewItems(Message):
    items: list[NewItem] = Field(description=f"Up to {limits.TEXTS:,} comments.")


class Receipts(Message):
    items: list[Receipt]
    """One for each comment, in order."""


class ItemsQuery(Message):
    status: search.Filter | None = Field(None, description="By default `open`, or `all` in a search.")
    queue: items.Queue | None = None
    q: str | None = Field(None, description="Search for these words. Put a phrase in double quotes.")
    author: str | None = Field(None, description="Search for this author's comments.")
    channel: str | None = Field(None, description="Search this channel.")
    id: str | None = Field(None, description="Search for this id.")
    order: search.Order | None = Field(None, description="By default `newest` in a search.")
    cursor: Number | None = Field(None, description="The last page's `cursor`.")
    limit: int = Field(50, ge=1, description=f"A page has {LARGEST_PAGE:,} at most.")
    key: str | None = Field(None, description="The API key, if it is not in a header.")


class ItemsPage(Message):
    items: list[items.Item]
    cursor: int | None
    """Send it to get the next page. Null on the last."""


class SessionRequest(Message):
    session: str = Field("", max_length=100, description=_SESSION)


class HoldRequest(SessionRequest):
    hold_seconds: int = Field(
        queue.HOLD_SECONDS, ge=0, le=queue.HOLD_SECONDS, description="For how long to hold the comment."
    )


class UndoRequest(HoldRequest):
    own: bool = False
    """Withdraw only what this session did, even with an administrator's key."""


class MoveRequest(SessionRequest):
    queue: items.Queue


class NextRequest(HoldRequest):
    queue: items.Queue = "moderation"
    unskip: bool = False
    """Offer the comments that this session skipped again."""


class NextResponse(Message):
    item: items.Item | None
    """Null if nothing is waiting that is not held or skipped."""
    spans: list[Span]
    """The words at fault, in the item's `run_text` if it has one, and otherwise in its `text`."""
    wordings: list[str]
    """Up to five other texts of the comment's flood."""
    added_labels: list[str]
    """The labels that moderators have added, which a decision may have beside those of the item's scores."""
    record: overview.Author | None
    waiting: dict[str, int]
    """The size of each queue."""
    skipped: int
    """If there is no item: how many this session has skipped."""
    hold_seconds: int
    """For how long no other moderator gets the comment."""


class DecisionRequest(SessionRequest):
    decision: Literal["keep", "remove"]
    labels: list[str] | dict[str, bool] | None = None
    """The labels that apply. By default none for `keep`, and `toxic` with the model's for `remove`.

    An object, such as `{"insult": true}`, corrects the default.
    """
    replaces: Number | None = None
    """To change a decision, its `cursor`."""


class Waiting(Message):
    waiting: dict[str, int]
    """The size of each queue."""


class LabelRequest(Message):
    name: str


class AddedLabels(Message):
    added_labels: list[str]


class FeedQuery(Message):
    cursor: Number = Field(0, description="The last reply's `cursor`, or 0 for the start.")
    limit: int = Field(100, ge=1, description=f"A reply has {LARGEST_PAGE:,} at most.")
    key: str | None = Field(None, description="The API key, if it is not in a header.")


class Feed(Message):
    decisions: list[items.Decision]
    """Oldest first. Empty if there is nothing new."""
    cursor: int


class Models(Message):
    models: list[KnownModel]
    switches: list[Switch]
    """The last ten, newest first."""
    notices: list[str]
    """Says so if the original's weights have changed."""


class LearnResponse(Message):
    model: int | None
    """The number of the new model. Null if the decisions support no change."""
    summary: str
    """What the new model would catch and wrongly flag, beside the original."""
    notes: list[str]
    tables: list[dict[str, Any]]
    """Figures from before and after, on held-out decisions."""


class SwitchRequest(Message):
    model: Number


class EraseRequest(Message):
    author: Name


class Erased(Message):
    erased: int
    """How many texts."""


class ItemResponse(RootModel[items.Item]):
    model_config = ConfigDict(use_attribute_docstrings=True)


class DecisionResponse(RootModel[items.Decision]):
    model_config = ConfigDict(use_attribute_docstrings=True)


class OverviewResponse(RootModel[overview.Overview]):
    model_config = ConfigDict(use_attribute_docstrings=True)


SCHEMAS: tuple[type[BaseModel], ...] = (
    *(NewItems, Receipts, ItemsPage, ItemResponse, SessionRequest, NextRequest, NextResponse),
    *(HoldRequest, UndoRequest, MoveRequest, Waiting, LabelRequest, AddedLabels),
    *(DecisionRequest, DecisionResponse, Feed, OverviewResponse),
    *(Models, LearnResponse, SwitchRequest, EraseRequest, Erased),
)
