"""The file formats, and the extensions that name them. Each has a module here that reads and writes it."""

from enum import StrEnum
from pathlib import PurePath

from comity.tables.compression import split_suffix


class Format(StrEnum):
    CSV = "csv"
    TSV = "tsv"
    JSONL = "jsonl"
    JSON = "json"
    PARQUET = "parquet"
    XLSX = "xlsx"
    TEXT = "txt"


TITLES = {
    Format.CSV: "CSV",
    Format.TSV: "TSV",
    Format.JSONL: "JSON Lines",
    Format.JSON: "JSON",
    Format.PARQUET: "Parquet",
    Format.XLSX: "Excel",
    Format.TEXT: "plain text",
}
MEDIA_TYPES = {
    Format.CSV: "text/csv",
    Format.TSV: "text/tab-separated-values",
    Format.JSONL: "application/jsonl",
    Format.JSON: "application/json",
    Format.PARQUET: "application/vnd.apache.parquet",
    Format.XLSX: "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    Format.TEXT: "text/plain",
}
JSON_FORMATS = frozenset({Format.JSON, Format.JSONL})
BINARY_FORMATS = frozenset({Format.PARQUET, Format.XLSX})

_BY_EXTENSION = {f".{format}": format for format in Format} | {".ndjson": Format.JSONL}


def format_of(name: str) -> Format | None:
    """The format that a file name's extension stands for, looking past `.gz` and the like."""
    return _BY_EXTENSION.get(PurePath(split_suffix(name)[0]).suffix.lower())
