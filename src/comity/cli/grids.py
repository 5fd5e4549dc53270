"""Showing sentences and tables of figures on a terminal."""

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from comity.cli.terminal import printable
from comity.evaluation.summary import Cell, Grid


def show(*items: str | Grid, intervals: bool = True) -> None:
    """Print in order. Tables with many columns fit a terminal only without their `intervals`."""
    console = Console(markup=False, highlight=False, emoji=False)
    for item in items:
        if isinstance(item, Grid):
            console.print("", _table(item, intervals), crop=False)
        else:
            console.print(printable(item), soft_wrap=True)


def _table(grid: Grid, intervals: bool) -> Table:
    def shown(cell: Cell) -> Text:
        text = Text(printable(cell.text))
        return (
            text.append(f" {cell.interval.replace(' ', '')}", "dim") if intervals and cell.interval else text
        )

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, padding=0, title_justify="left", title_style="bold")
    table.title = printable(grid.title)
    table.min_width = min(len(table.title), 60)  # So that a narrow table does not wrap its title.
    rows = [list(map(shown, row)) for row in grid.rows]
    for place, (name, *cells) in enumerate(zip(grid.header, *rows, strict=True)):
        # A table that is too wide runs past the edge, since squeezing it would cut figures short.
        longest = max((len(word) for cell in cells for word in str(cell).split()), default=0)
        heading = printable(name) if intervals else name.replace(" ", "\n")
        table.add_column(heading, justify="right" if place else "left", overflow="fold", min_width=longest)
    for row in rows:
        table.add_row(*row)
    return table
