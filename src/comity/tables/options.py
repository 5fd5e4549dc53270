"""How to read a file of comments."""

from dataclasses import dataclass

from comity.tables.formats import Format


@dataclass(frozen=True)
class ReadOptions:
    format: Format | None = None
    """Without it, the file's name decides, and then its first bytes."""
    text_column: str | None = None
    """A column's name, or the path of a nested field, such as `doc.text`."""
    encoding: str = "utf-8"
    quotes: bool | None = None
    """Whether `"` encloses values in CSV and TSV. None is yes, but stops where quotes seem to join rows."""
    header: bool = True
    sheet: str | None = None
    """The name of a workbook's sheet, or its number from 1."""
    max_bytes: int | None = None
    """The most that a compressed file, zip, workbook or Parquet file may hold once it is unpacked."""
    more_columns: tuple[str, ...] = ()
    """Further columns of text, after `text_column`."""
    roles: tuple[str, ...] = ()
    """The speakers whose messages count, in a column of messages. By default all do."""
