"""Learning from the decisions, and switching between models."""

from pathlib import Path
from typing import Annotated

import typer

from comity.cli.options import Threads
from comity.cli.review.common import model_option, say, user
from comity.cli.serve import FeedbackDb
from comity.cli.terminal import printable
from comity.errors import InputError
from comity.server.settings import DEFAULT_FEEDBACK_DB


def learn(
    model: Annotated[
        str | None, model_option("The model to adapt", "the one that the server was given")
    ] = None,
    threads: Threads = None,
    feedback_db: FeedbackDb = DEFAULT_FEEDBACK_DB,
) -> None:
    """Adapt the model to the decisions and suggested scores. It is not used until you switch to it."""
    from comity.cli.grids import show
    from comity.review.learning import fitting, models

    learned = fitting.learn(Path(feedback_db), user(), model=model, threads=threads)
    show(learned.summary, "", *learned.account)
    if learned.model is not None:
        folder = models.numbered(Path(feedback_db), learned.model).source
        show("", f"Model {learned.model} is in {folder}. Use it with `comity review switch {learned.model}`.")


def list_models(feedback_db: FeedbackDb = DEFAULT_FEEDBACK_DB) -> None:
    """List the model that the server was given, and the learned ones."""
    from comity.review import store
    from comity.review.learning import models

    for model in models.known(Path(feedback_db)):
        origin = "the original" if model.report is None else f"learned {model.created} by {model.creator}"
        typer.echo(printable(f"{model.number}: {model.source}, {origin}{' (in use)' * model.active}"))
    with store.reading(Path(feedback_db)) as db:
        say(*models.upgrade_notices(db))


def switch(
    number: Annotated[int, typer.Argument(help="A number that `comity review models` lists.")],
    feedback_db: FeedbackDb = DEFAULT_FEEDBACK_DB,
) -> None:
    """Use another model. A running server changes over with no restart."""
    from comity.review.learning import models

    models.switch(Path(feedback_db), number, user())
    if behind := models.wait_for_workers(Path(feedback_db)):
        raise InputError(
            f"Model {number} is chosen, but {behind} of the workers did not load it. See their log."
        )
    say(f"Model {models.active(Path(feedback_db)).number} is in use by `comity serve --review`.")
