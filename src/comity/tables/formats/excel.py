"""Excel workbooks, a row at a time. Every cell is read as text, and text is never written as a formula."""

from __future__ import annotations

import datetime
import re
import shutil
import tempfile
import warnings
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any
from xml.parsers import expat

import pyarrow as pa

from comity.atomic import naming_full_disk
from comity.errors import ComityError, InputError
from comity.tables.columns import listed, matching, quoted
from comity.tables.compression import ZIP_STARTS, open_zip
from comity.tables.errors import NoCommentsError, Notice, OptionError
from comity.tables.formats import Format
from comity.tables.formats.grid import grid_table, numbered_names
from comity.tables.formats.header import Line, find_header, unblank
from comity.tables.source import Source
from comity.tables.table import MAX_COLUMNS, SAMPLE_ROWS, Table
from comity.tables.values import as_text, each, is_number

MAX_ROWS = 1_048_576
MAX_CELLS = 50_000_000
"""Counting the empty ones, since one cell in the last column makes a row of 16,384."""
MAX_CELL_CHARACTERS = 32_767
MAX_STRINGS_BYTES = 256_000_000
"""The limit on a workbook's shared strings, which are held in memory."""
MAX_PART_BYTES = 16_000_000
"""The limit on its styles and other parts that are parsed whole, at many times their size."""

# The parts that are streamed, or never opened.
_UNLIMITED_PART = re.compile(r"xl/(worksheets/[^/]+|calcChain\.xml|(media|embeddings|pivotCache|model)/.+)")
_ITEMS = re.compile(r"(?P<sheet>worksheets/[^/]+)$|sharedstrings", re.IGNORECASE)
_SMALL_PART_BYTES = 2_000_000
_MAX_ELEMENTS = 500_000
_ESCAPE = re.compile(r"_x([0-9A-Fa-f]{4})_")
_EXACT_DIGITS = 15

# They are about styles and extensions that only a program which saves the same workbook would lose.
warnings.filterwarnings("ignore", category=UserWarning, module="openpyxl")


def read_workbook(source: Source, comments: bool) -> Table:
    """Read the sheet that was asked for, or else the first visible one that has comments."""
    _check_parts(source)
    sheets = _open(source, formulas=False).worksheets
    source.sheets = [sheet.title for sheet in sheets]
    visible = [sheet for sheet in sheets if sheet.sheet_state == "visible"] or sheets
    if source.options.sheet is not None:
        return _read_sheet(source, _named(source, sheets, source.options.sheet), comments)
    names, errors = [sheet.title for sheet in visible], []
    for sheet in visible:
        try:
            table = _read_sheet(source, sheet, comments)
        except NoCommentsError as error:
            errors.append(error)
            continue
        if others := [name for name in names if name != sheet.title]:
            message = (
                f"Only the sheet {quoted(sheet.title)} of {source.name} was read, and not {listed(others)}. "
                "To read another sheet, use --sheet."
            )
            table.notices.append(Notice(message, "sheet", names))
        return table
    fault = max(errors, key=lambda error: bool(error.choices), default=_empty(source))
    advice = f" Its sheets are {listed(names)}, and --sheet chooses one." if len(names) > 1 else ""
    raise NoCommentsError(f"{fault}{advice}", fault.option, fault.choices)


@contextmanager
def write_workbook(out: IO[bytes], schema: pa.Schema) -> Iterator[Callable[[pa.RecordBatch], None]]:
    import xlsxwriter

    if len(schema) > MAX_COLUMNS:
        raise InputError(f"A sheet holds at most {MAX_COLUMNS:,} columns. Write another format, such as CSV.")
    with naming_full_disk(tempfile.gettempdir()), tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "workbook.xlsx")
        settings = {"constant_memory": True, "tmpdir": folder, "use_zip64": True}
        try:
            with xlsxwriter.Workbook(path, settings) as book:
                # Equal rows give equal bytes.
                book.set_properties({"created": datetime.datetime(2000, 1, 1)})
                yield _SheetWriter(book.add_worksheet("Comments"), schema.names).write
        except xlsxwriter.exceptions.FileCreateError as error:
            raise error.args[0] from None  # The `OSError` that it wraps.
        with path.open("rb") as file:
            shutil.copyfileobj(file, out)


class _SheetWriter:
    def __init__(self, sheet: Any, names: list[str]) -> None:
        self._sheet, self._names, self._row = sheet, names, 0
        sheet.freeze_panes(1, 0)
        for column, name in enumerate(names):
            self._write_text(column, name)

    def write(self, rows: pa.RecordBatch) -> None:
        if self._row + len(rows) >= MAX_ROWS:
            raise InputError(f"A sheet holds at most {MAX_ROWS:,} rows. Write another format, such as CSV.")
        writers = [self._writer(type) for type in rows.schema.types]
        for cells in zip(*(column.to_pylist() for column in each(rows.columns, as_text)), strict=True):
            self._row += 1
            for column, cell in enumerate(cells):
                if cell:
                    writers[column](column, cell)

    def _writer(self, type: pa.DataType) -> Callable[[int, str], None]:
        if pa.types.is_boolean(type):
            return lambda column, cell: self._sheet.write_boolean(self._row, column, cell == "true")
        return self._write_number if is_number(type) else self._write_text

    def _write_number(self, column: int, cell: str) -> None:
        if cell[-1].isdigit() and ("." in cell or len(cell) <= _EXACT_DIGITS):
            self._sheet.write_number(self._row, column, float(cell))
        else:  # Excel would round a long id, and has no NaN or infinity.
            self._write_text(column, cell)

    def _write_text(self, column: int, cell: str) -> None:
        if len(cell) > MAX_CELL_CHARACTERS // 2 and len(cell.encode("utf-16-le")) > 2 * MAX_CELL_CHARACTERS:
            raise InputError(
                f"Row {self._row + 1:,} of the output has more in the column {quoted(self._names[column])} "
                f"than the {MAX_CELL_CHARACTERS:,} characters that Excel allows. Write another format."
            )
        if cell.startswith("<r>") and cell.endswith("</r>"):  # XlsxWriter would take it for its own markup.
            self._sheet.write_rich_string(self._row, column, cell[0], cell[1], cell[2:])
        else:
            self._sheet.write_string(self._row, column, cell)


def _check_parts(source: Source) -> None:
    if not source.peek(4).startswith(ZIP_STARTS):
        raise OptionError(
            f"{source.name} is not an Excel workbook. If it is text, name its format with --input-format.",
            "format",
        )
    with open_zip(source.seekable(), source.name, source.options.max_bytes) as archive:
        for part in archive.infolist():
            limit = MAX_STRINGS_BYTES if "sharedstrings" in part.filename.lower() else MAX_PART_BYTES
            if part.file_size > limit and not _UNLIMITED_PART.fullmatch(part.filename):
                raise InputError(
                    f"{source.name}: its part {quoted(part.filename)} is over the limit of {limit:,} bytes. "
                    "Save the sheet as CSV UTF-8."
                )
            if part.file_size > _SMALL_PART_BYTES and (item := _ITEMS.search(part.filename)):
                with _reporting_damage(source.name), archive.open(part) as xml:
                    _check_items(xml, "row" if item["sheet"] else "si", source.name)


def _check_items(xml: IO[bytes], item: str, file: str) -> None:
    """openpyxl would hold an endless row or shared string in memory, at 80 times its size."""
    elements = 0

    def closed(name: str) -> None:
        nonlocal elements
        elements = 0 if name.rpartition(":")[2] == item else elements + 1
        if elements > _MAX_ELEMENTS:
            raise InputError(f"{file} has a row that is over the limit of {_MAX_ELEMENTS:,} XML elements.")

    parser = expat.ParserCreate()
    parser.EndElementHandler = closed
    parser.ParseFile(xml)


def _open(source: Source, formulas: bool) -> Any:
    from comity.tables.formats.openxml import open_workbook  # openpyxl is slow to import.

    with _reporting_damage(source.name):
        book = open_workbook(source.seekable(), formulas)
    return source.cleanup.enter_context(closing(book))


def _named(source: Source, sheets: list[Any], wanted: str) -> Any:
    names = [sheet.title for sheet in sheets]
    for index in matching(names, wanted) or matching([str(n + 1) for n in range(len(names))], wanted):
        return sheets[index]
    raise OptionError(
        f"{source.name} has no sheet {wanted!r}. Its sheets are {listed(names)}.", "sheet", names
    )


def _read_sheet(source: Source, sheet: Any, comments: bool) -> Table:
    numbered = enumerate(_rows(source, sheet))
    sample: list[Line] = []
    while not sample and (first := list(islice(numbered, SAMPLE_ROWS))):
        sample = unblank(iter(first))
    if not sample:
        raise _empty(source)
    width = max(len(row.cells) for row in sample)
    sample = [row._replace(cells=row.cells + [""] * (width - len(row.cells))) for row in sample]
    if source.options.header:
        index = find_header(sample, source.options.text_column if comments else "id")
        title_lines, names, sample = sample[index].above, sample[index].cells, sample[index + 1 :]
    else:
        title_lines, names = 0, numbered_names(width)
    rows = chain(((row.above, row.cells) for row in sample), numbered)
    records = ((above + 1, cells, "\t".join(cells)) for above, cells in rows)
    table = grid_table(source, Format.XLSX, names, records, comments)
    return replace(table, title_lines=title_lines, sheet=sheet.title)


def _rows(source: Source, sheet: Any) -> Iterator[list[str]]:
    """Yield each row without its last empty cells. A formula gives its stored result, or else its text."""
    from openpyxl.cell.read_only import EMPTY_CELL

    def cells_of(sheet: Any, values_only: bool) -> Iterator[tuple[int, Any]]:
        sheet.reset_dimensions()  # Some programs record too small a size.
        return enumerate(sheet.iter_rows(values_only=values_only))

    cells = 0
    formulas = None  # Reading them takes a second pass, which few workbooks need.
    with _reporting_damage(source.name):
        for number, row in cells_of(sheet, values_only=False):
            cells += len(row)
            if number >= MAX_ROWS or cells > MAX_CELLS:
                raise InputError(
                    f"{source.name} is over the limit of {MAX_ROWS:,} rows or {MAX_CELLS:,} cells in a sheet."
                )
            values = [cell.value for cell in row]
            if any(cell.value is None and cell is not EMPTY_CELL for cell in row):
                formulas = formulas or cells_of(_open(source, formulas=True)[sheet.title], values_only=True)
                written = next(row for other, row in formulas if other == number)
                values = [
                    other if value is None else value for value, other in zip(values, written, strict=True)
                ]
            while values and values[-1] in (None, ""):
                values.pop()
            yield list(map(_spelled, values))


def _spelled(value: Any) -> str:
    if isinstance(value, str):
        # An escape is a unit of UTF-16, so an emoji takes two.
        units, escapes = _ESCAPE.subn(lambda match: chr(int(match[1], 16)), value)
        return units.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass") if escapes else value
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    return "" if value is None else str(getattr(value, "text", value))  # An array formula has `text`.


def _empty(source: Source) -> NoCommentsError:
    return NoCommentsError(f"{source.name} is empty: it has no header and no rows.")


@contextmanager
def _reporting_damage(file: str) -> Iterator[None]:
    try:
        yield
    except ComityError:
        raise
    except Exception as error:  # openpyxl lets through whatever a malformed part happens to cause.
        raise InputError(f"{file} is damaged or is not an Excel workbook ({error}).") from error
