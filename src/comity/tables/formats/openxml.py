"""Opening a workbook with openpyxl, and mending the two things that it reads wrongly."""

from __future__ import annotations

import io
import re
import zipfile
from typing import IO, Any

from openpyxl.cell.text import Text
from openpyxl.reader.excel import ExcelReader
from openpyxl.xml.constants import REL_NS, SHARED_STRINGS, SHEET_MAIN_NS
from openpyxl.xml.functions import iterparse

# A Strict workbook is an ordinary one with other namespaces, which each part declares near its start.
_STRICT = {b"spreadsheetml/main": SHEET_MAIN_NS, b"officeDocument/relationships": REL_NS}
_DECLARATION = re.compile(
    rb"""(xmlns(?::\w+)?\s*=\s*["'])http://purl.oclc.org/ooxml/(%s)""" % b"|".join(_STRICT)
)
_TAG = re.compile(rb"<[^<>]*>")
_HEAD_BYTES = 1 << 16


def open_workbook(file: IO[bytes], formulas: bool) -> Any:
    """Open it to be read a row at a time. Its strings keep their `_xHHHH_` escapes."""
    reader = _Reader(file, read_only=True, data_only=not formulas, keep_links=False)
    reader.archive = _Transitional(file)
    reader.read()
    return reader.wb


class _Reader(ExcelReader):  # type: ignore[misc]
    def read_strings(self) -> None:
        """openpyxl undoes only the escape of `_`, after which a real escape cannot be told from text."""
        if (part := self.package.find(SHARED_STRINGS)) is not None:
            with self.archive.open(part.PartName[1:]) as xml:
                for _, node in iterparse(xml):
                    if node.tag == f"{{{SHEET_MAIN_NS}}}si":
                        self.shared_strings.append(Text.from_tree(node).content)
                        node.clear()


class _Transitional(zipfile.ZipFile):
    def open(self, *arguments: Any, **options: Any) -> Any:
        return io.BufferedReader(_Part(super().open(*arguments, **options)))


class _Part(io.RawIOBase):
    def __init__(self, file: IO[bytes]) -> None:
        def redeclared(tag: re.Match[bytes]) -> bytes:
            return _DECLARATION.sub(lambda match: match[1] + _STRICT[match[2]].encode(), tag[0])

        self._head = io.BytesIO(_TAG.sub(redeclared, file.read(_HEAD_BYTES)))
        self._rest = file

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._head.read(len(buffer)) or self._rest.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)
