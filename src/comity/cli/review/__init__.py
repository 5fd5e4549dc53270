"""`comity review`: work on the review queue's database, whether or not a server is running on it."""

import typer

from comity.cli.review import erasing, history, importing, learning

app = typer.Typer(
    help="Fill and search the review queue, and learn from its decisions.", no_args_is_help=True
)
app.command("import")(importing.import_)
app.command()(history.search)
app.command()(history.decide)
app.command()(history.move)
app.command()(learning.learn)
app.command("models")(learning.list_models)
app.command()(learning.switch)
app.command()(erasing.erase)
app.command()(erasing.expire)
