"""Reading a file of comments in any format."""

from __future__ import annotations

from collections.abc import Collection

import filetype

from comity.errors import InputError
from comity.tables.compression import ZIP_STARTS, open_zip
from comity.tables.errors import NoCommentsError
from comity.tables.formats import Format, format_of
from comity.tables.formats.delimited import read_delimited
from comity.tables.formats.excel import read_workbook
from comity.tables.formats.json import is_document
from comity.tables.formats.objects import read_objects
from comity.tables.formats.parquet import read_parquet
from comity.tables.formats.text import read_text
from comity.tables.source import Source
from comity.tables.table import Table

_SNIFFED_BYTES = 8192
_OLE_START = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
_MEDIA = {"image": "an image", "video": "a video", "audio": "a sound file", "font": "a font"}


def read_table(
    source: Source, *, comments: bool = True, messages: bool = False, bound_for: Collection[Format] = ()
) -> Table:
    """Read the header, and leave the rows to be read as the table is iterated.

    `comments` is false for a file of labels alone. `bound_for` has the formats in which the rows will be
    written, which decide how much of a JSON value's form is worth keeping. With `messages`, the caller
    reads `Rows.others`, so a file may have conversations in place of comments.
    """
    table = _read(source, comments, bound_for)
    if not messages and table.text_fields and table.text_fields[0].holds_messages:
        raise NoCommentsError(
            f"{source.name}: the column {table.text_name!r} holds lists of messages, which only "
            "`comity score` reads. Give a file with one text in each row.",
            "text_column",
            table.fields or table.schema.names,
        )
    return table


def _read(source: Source, comments: bool, bound_for: Collection[Format]) -> Table:
    match format := find_format(source):
        case Format.PARQUET:
            return read_parquet(source, comments)
        case Format.XLSX:
            return read_workbook(source, comments)
        case Format.TEXT:
            return read_text(source)
        case Format.JSON | Format.JSONL:
            return read_objects(source, format, comments, bound_for)
        case _:
            return read_delimited(source, format, comments)


def find_format(source: Source) -> Format:
    """Go by the options and the extension, and where they say too little, by the first bytes."""
    start = source.peek(_SNIFFED_BYTES)
    named = source.options.format or format_of(source.name)
    if start.startswith(ZIP_STARTS) and (named is Format.XLSX or "xl/workbook.xml" in _members(source)):
        return Format.XLSX
    if start.startswith(b"PAR1\x15"):
        return Format.PARQUET
    if kind := _other_kind(start):
        raise InputError(f"{source.name} is {kind}")
    text = "".join(source.peek_text(_SNIFFED_BYTES).split())
    if named is Format.JSONL and source.options.format is None and text.startswith("[{"):
        return Format.JSON
    if named not in (None, Format.JSON):
        return named
    if named is Format.JSON or text.startswith(("{", "[{")) or text == "[]":
        return Format.JSON if is_document(source) else Format.JSONL
    return Format.CSV


def is_archive(source: Source) -> bool:
    """Whether this is a zip of files, and not a document that is stored as one, as a workbook is."""
    return (
        source.peek(4).startswith(ZIP_STARTS)
        and format_of(source.name) is not Format.XLSX
        and {"[Content_Types].xml", "mimetype"}.isdisjoint(_members(source))
    )


def _members(source: Source) -> list[str]:
    with open_zip(source.seekable(), source.name, source.options.max_bytes) as archive:
        return archive.namelist()


def _other_kind(start: bytes) -> str | None:
    """Say what a file is, and what to do about it, if it is of a known kind that holds no table."""
    if start.startswith(_OLE_START):
        return (
            "an old Excel workbook (.xls) or other Office file, or one with a password. "
            "Save it as .xlsx or CSV UTF-8, with no password."
        )
    # Some signatures are two letters, such as "BM", so a file that could be text is left alone.
    binary = start.startswith(b"%PDF-") or min(start, default=9) < 9
    if not binary or (kind := filetype.guess(start)) is None:
        return None
    extension, medium = kind.extension, kind.mime.partition("/")[0]
    if medium in _MEDIA:
        return f"{_MEDIA[medium]} ({extension.upper()}), not a file of comments."
    if extension in ("zip", "tar", "7z", "rar", "lz4", "lz", "Z", "gz", "bz2", "xz", "zst"):
        return f"a {extension} archive or compressed file. Unpack it, and use the files that it holds."
    if extension == "sqlite":
        return "a SQLite database. Export the comments as CSV or JSON."
    return f"a file of the type {extension.upper()} ({kind.mime}). Save its comments as CSV, .xlsx or text."
