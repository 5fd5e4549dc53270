"""The file formats, and the extensions that name them."""

from enum import StrEnum
from pathlib import PurePath


class Format(StrEnum):
    CSV = "csv"
    TSV = "tsv"
    JSONL = "jsonl"
    PARQUET = "parquet"
    TEXT = "txt"


_BY_EXTENSION = {f".{format}": format for format in Format} | {".ndjson": Format.JSONL}


def format_of(name: str) -> Format | None:
    """The format that a file name's extension stands for, looking past `.gz`."""
    return _BY_EXTENSION.get(PurePath(name.lower().removesuffix(".gz")).suffix)


MEDIA_TYPES = {
    Format.CSV: "text/csv",
    Format.TSV: "text/tab-separated-values",
    Format.JSONL: "application/jsonl",
    Format.PARQUET: "application/vnd.apache.parquet",
    Format.TEXT: "text/plain",
}
