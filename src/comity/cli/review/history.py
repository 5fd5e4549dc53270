"""Finding a comment again, and changing its decision or its queue."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal

import typer

from comity.cli.review.common import say, user
from comity.cli.serve import FeedbackDb
from comity.cli.terminal import printable
from comity.review import items
from comity.review.search import Filter, Query, page
from comity.server.settings import DEFAULT_FEEDBACK_DB

_CHARACTERS_SHOWN = 300

Id = Annotated[str, typer.Argument(help="The comment's id.")]


def search(
    words: Annotated[list[str] | None, typer.Argument(help="Words that the comment has.")] = None,
    author: Annotated[str | None, typer.Option(help="The author, as the platform names them.")] = None,
    channel: Annotated[str | None, typer.Option(help="The channel.")] = None,
    id: Annotated[str | None, typer.Option(help="The comment's id.")] = None,
    status: Annotated[Filter | None, typer.Option(help="Only comments in this state.")] = None,
    limit: Annotated[int, typer.Option(min=1, help="The most comments to show.")] = 20,
    as_json: Annotated[
        bool, typer.Option("--json", help="Write each comment whole, as a line of JSON.")
    ] = False,
    feedback_db: FeedbackDb = DEFAULT_FEEDBACK_DB,
) -> None:
    """Find stored comments, newest first. With nothing to search for, list the latest decisions."""
    searching = words or author or channel or id
    status = status or ("all" if searching else "decided")
    query = Query(status, "newest", id=id, author=author, channel=channel, words=" ".join(words or ()))
    shown, cursor = 0, None
    while shown < limit:
        found, cursor = page(Path(feedback_db), query, cursor, limit - shown)
        for item in found:
            typer.echo(json.dumps(asdict(item)) if as_json else _described(item))
        shown += len(found)
        if cursor is None:
            break
    if cursor is not None or not shown:
        say("There are more. Raise --limit to see them." if shown else "Nothing was found.")


def decide(
    id: Id,
    decision: Annotated[Literal["keep", "remove"], typer.Argument(help="What is to become of it.")],
    labels: Annotated[
        list[str] | None, typer.Option("--label", help="A label that applies. Repeat for more.")
    ] = None,
    feedback_db: FeedbackDb = DEFAULT_FEEDBACK_DB,
) -> None:
    """Keep or remove a queued comment, in place of any earlier decision. The feed shows the change."""
    from comity.review import queue

    path = Path(feedback_db)
    last = items.get(path, id).decision
    moderator = queue.Moderator(user(), is_administrator=True)
    queue.decide(path, id, moderator, decision, labels or None, last.cursor if last else None)
    typer.echo(_described(items.get(path, id)))


def move(
    id: Id,
    to: Annotated[items.Queue, typer.Argument(help="`support` is for people who may need help.")],
    feedback_db: FeedbackDb = DEFAULT_FEEDBACK_DB,
) -> None:
    """Move a waiting comment to the other queue."""
    from comity.review import queue

    typer.echo(_described(queue.move(Path(feedback_db), id, queue.Moderator(user()), to)))


def _described(item: items.Item) -> str:
    decided = f" by {item.decision.moderator} at {item.decision.time}" if item.decision else ""
    facts = [
        f"{item.id}: {item.status}{decided}",
        item.queue == "support" and "may need help",
        item.author and f"author {item.author}",
        item.channel and f"channel {item.channel}",
        f"received {item.received}",
        item.count > 1 and f"{item.count:,} like messages",
    ]
    text = item.run_text or item.text or "(Its text is not stored.)"
    shortened = text[:_CHARACTERS_SHOWN] + "..." * (len(text) > _CHARACTERS_SHOWN)
    return f"{printable(', '.join(fact for fact in facts if fact))}\n    {printable(shortened)}"
