"""What a scoring job is asked to do."""

from dataclasses import dataclass, field
from typing import Literal

from comity.errors import InputError
from comity.tables.formats import Format
from comity.tables.options import ReadOptions


@dataclass(frozen=True)
class ScoreOptions:
    """The options of `comity score` that decide what is written."""

    reading: ReadOptions = field(default_factory=ReadOptions)
    output_format: Format | None = None
    prefix: str = ""
    only: Literal["flagged", "clean"] | None = None
    max_flagged_share: float | None = None
    """With this, a row counts as clean for `only` while at most this share of its text is flagged."""
    flagged_share: bool = False
    unmeasured_language: bool = False
    explain: bool = False
    mask: bool = False
    exact: bool = False
    kaggle: bool = False
    keep_dialect: bool = False
    """Write CSV with the input's separator, line ends, encoding and byte-order mark."""
    unchanged: bool = False
    """Write the kept rows as they came, with no new columns."""
    skip_bad_rows: bool = False
    tally: bool = False
    """Also count what a report shows."""

    def __post_init__(self) -> None:
        share = self.max_flagged_share
        if share is not None and not (isinstance(share, int | float) and 0 <= share <= 1):
            raise InputError(f"The most flagged share must be from 0 to 1, such as 0.1, not {share!r}.")
        if self.unchanged and self.mask:
            raise InputError("--mask changes comments, and --unchanged leaves them as they came. Choose one.")
        additions = self.prefix or self.explain or self.mask or self.has_share or self.unmeasured_language
        if self.kaggle and (additions or self.filters or self.unchanged or self.skip_bad_rows):
            raise InputError(
                "A Kaggle submission is a CSV file with every row and fixed columns. Leave out filters, "
                "--prefix, --explain, --mask and other options that change its rows or columns."
            )

    @property
    def filters(self) -> bool:
        return self.only is not None or self.max_flagged_share is not None

    @property
    def has_share(self) -> bool:
        return self.flagged_share or self.max_flagged_share is not None

    @property
    def changes_comments(self) -> bool:
        """Whether the comments alone, with no scores, are worth writing."""
        return self.filters or self.mask or self.unchanged
