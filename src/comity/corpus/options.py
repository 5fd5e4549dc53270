"""What a scoring job is asked to do."""

from dataclasses import dataclass, field
from typing import Literal

from comity.tables.formats import Format
from comity.tables.options import ReadOptions


@dataclass(frozen=True)
class ScoreOptions:
    """The options of `comity score` that decide what is written."""

    reading: ReadOptions = field(default_factory=ReadOptions)
    output_format: Format | None = None
    prefix: str = ""
    only: Literal["flagged", "clean"] | None = None
    explain: bool = False
    mask: bool = False
    exact: bool = False
    kaggle: bool = False
    keep_dialect: bool = False
    """Write CSV with the input's separator, line ends, encoding and byte-order mark."""
