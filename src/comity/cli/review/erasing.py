"""Erasing texts, by author or by age."""

from pathlib import Path
from typing import Annotated

import typer

from comity.cli.review.common import say
from comity.cli.serve import FeedbackDb
from comity.server.settings import DEFAULT_FEEDBACK_DB


def erase(
    author: Annotated[str, typer.Argument(help="The author, as the platform names them.")],
    feedback_db: FeedbackDb = DEFAULT_FEEDBACK_DB,
) -> None:
    """Erase an author's name, record and texts."""
    from comity.review import retention

    say(f"Texts erased: {retention.erase_author(Path(feedback_db), author):,}.")


def expire(
    days: Annotated[float, typer.Option(min=0, help="Erase what is older than this.")],
    suggestions: Annotated[
        bool, typer.Option("--suggestions", help="Also delete the feedback that came through suggestscore.")
    ] = False,
    feedback_db: FeedbackDb = DEFAULT_FEEDBACK_DB,
) -> None:
    """Erase old texts. Their ids, verdicts and decisions stay."""
    from comity.review import retention

    say(f"Texts erased: {retention.expire(Path(feedback_db), days, suggestions=suggestions):,}.")
