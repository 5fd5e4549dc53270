"""Pretrained word vectors, from GloVe, word2vec and fastText files or a spaCy model."""

from __future__ import annotations

import re
import shutil
import struct
import tempfile
import zlib
from array import array
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from comity.errors import InputError, needs_extra

_FASTTEXT_MAGIC = struct.pack("=i", 793712314)
_FASTTEXT_HEADER = struct.Struct("=8x i 28x i 20x 4x i")  # width, buckets, words
_HEADER = re.compile(rb"(?:\xef\xbb\xbf)?(\d+)[ \t](\d+)[ \t\r]*\n")  # words, width
_NOT_TEXT = re.compile(rb"[\x00-\x08]")


@dataclass(frozen=True)
class Subwords:
    """fastText's vectors for character n-grams of `min_n` to `max_n` characters, a row per hash bucket."""

    min_n: int
    max_n: int
    table: NDArray[np.float32]


@dataclass(frozen=True)
class Vectors:
    """Row `i` of `table` belongs to `words[i]`. Words keep their source's case, the most frequent first."""

    name: str
    words: list[str]
    table: NDArray[np.float32]
    subwords: Subwords | None = None


def load_vectors(source: str) -> Vectors:
    """Read a GloVe, word2vec or fastText file, gzipped or not, or a spaCy model given by name or folder."""
    path = Path(source).expanduser()
    if path.is_file():
        vectors = _from_file(path)
    elif path.is_dir() or source.isidentifier():
        vectors = _from_spacy(source)
    else:
        raise InputError(
            f"There is no vectors file at {source}. "
            "Give the path of a GloVe, word2vec or fastText file, or the name of a spaCy model."
        )
    if not vectors.table.size:
        raise InputError(f"{source} holds no word vectors. Use a source that does, such as en_core_web_lg.")
    broken = np.flatnonzero(~np.isfinite(vectors.table.sum(axis=1)))
    if broken.size:
        raise InputError(
            f"In {source}, the vector of {vectors.words[broken[0]]!r} is not finite. Remove or repair it."
        )
    return vectors


def find_spacy_model(source: str) -> tuple[Path, dict[str, Any]]:
    """Return the folder and metadata of a spaCy model, given by name or folder, without loading it."""
    with needs_extra("train"):
        from spacy import util

    folder = Path(source).expanduser()
    if not folder.is_dir():
        if not (source.isidentifier() and util.is_package(source)):
            raise InputError(
                f"{source} is neither a path nor an installed spaCy model. Check the spelling, "
                f"or run: python -m spacy download {source if source.isidentifier() else 'en_core_web_lg'}"
            )
        folder = util.get_package_path(source)
    # An installed package keeps the pipeline one folder down.
    config = next(
        (c for pattern in ("config.cfg", "*/config.cfg") for c in sorted(folder.glob(pattern))), None
    )
    if config is None or not (config.parent / "meta.json").is_file():
        raise InputError(f"{source} is not a spaCy model: it lacks config.cfg or meta.json. Check the name.")
    return config.parent, util.load_meta(config.parent / "meta.json")


def _from_spacy(source: str) -> Vectors:
    folder, meta = find_spacy_model(source)
    from spacy.strings import StringStore
    from spacy.vectors import Vectors as SpacyVectors

    if meta.get("vectors", {}).get("mode") == "floret":
        raise InputError(f"{source} has floret vectors, which list no words. Use its .vec file instead.")
    strings = StringStore().from_disk(folder / "vocab" / "strings.json")
    stored = SpacyVectors(strings=strings).from_disk(folder / "vocab", exclude=["strings"])
    # Keys are stored by frequency. In a pruned model, rare words share the row of their nearest neighbour.
    words = [strings[key] for key in stored.key2row]
    table = np.asarray(stored.data, np.float32)[list(stored.key2row.values())]
    return Vectors(f"{meta['lang']}_{meta['name']} {meta['version']}", words, table)


def _from_file(path: Path) -> Vectors:
    try:
        with _open(path) as file:
            start = file.read(4096)
        header = _HEADER.match(start)
        if start.startswith(_FASTTEXT_MAGIC):
            return _from_fasttext(path, start)
        if not _NOT_TEXT.search(start):
            return _from_text(path, header)
        if header:
            return _from_word2vec_binary(path, header)
    except InputError:
        raise
    except (OSError, EOFError, ValueError, AssertionError, struct.error, zlib.error) as error:
        raise InputError(f"Cannot read the vectors in {path}: {error}. Get a fresh copy of it.") from error
    raise InputError(
        f"{path} is not a GloVe, word2vec or fastText file. Unpack an archive first, and save text as UTF-8. "
        "gensim's own files are pickles and are never loaded: convert one with save_word2vec_format()."
    )


def _open(path: Path) -> IO[bytes]:
    with needs_extra("train"):
        from gensim import utils

    file: IO[bytes] = utils.open(path.absolute(), "rb")
    return file


def _has_bytes(path: Path, count: int) -> bool:
    """Whether the file, once decompressed, is at least this long."""
    with _open(path) as file:
        file.seek(count - 1)
        return bool(file.read(1))


def _from_text(path: Path, header: re.Match[bytes] | None) -> Vectors:
    # gensim's text reader fails on keys with spaces, which GloVe 840B has, and accepts some ragged files.
    words: dict[str, None] = {}
    values = array("f")
    width, rows = int(header[2]) if header else 0, 0
    with _open(path) as file:
        for number, line in enumerate(file, 1):
            fields = line.split()
            if not fields or (header and number == 1):
                continue
            width = width or len(fields) - 1
            key, numbers = fields[:-width], _numbers(fields[-width:])
            # A key may hold spaces, or be one. If its last part is a number, the row is too long instead.
            blank = not key and line[:1].isspace()
            if len(numbers) != width or not (key or blank) or (len(key) > 1 and _numbers(key[-1:])):
                raise InputError(
                    f"Line {number} of {path} is not a word followed by {width} numbers, "
                    f"the width of {'its header' if header else 'its first row'}. Repair or remove that line."
                )
            rows += 1
            word = b" ".join(key).decode("utf-8-sig", "replace")
            if word and word not in words:
                words[word] = None
                values.fromlist(numbers)
    if header and rows != int(header[1]):
        raise _wrong_count(path, header, f"{rows:,}")
    return Vectors(path.name, list(words), np.frombuffer(values, np.float32).reshape(len(words), width))


def _numbers(fields: list[bytes]) -> list[float]:
    """Parse every field, or none."""
    try:
        return list(map(float, fields))
    except ValueError:
        return []


def _from_word2vec_binary(path: Path, header: re.Match[bytes]) -> Vectors:
    from gensim.models import KeyedVectors

    count, row_bytes = int(header[1]), 4 * int(header[2]) + 1
    if not _has_bytes(path, header.end() + count * row_bytes):
        raise _wrong_count(path, header, "fewer")
    stored = KeyedVectors.load_word2vec_format(str(path.absolute()), binary=True, unicode_errors="replace")
    words = list(stored.key_to_index)
    if sum("\ufffd" in word for word in words) > len(words) / 4:  # Numbers were read as words.
        raise _wrong_count(path, header, "another width")
    if words and len(words) == count:
        # gensim stops at the header's count without looking further. Some writers end rows with a newline.
        with _open(path) as file:
            file.seek(header.end() + len(words[0].encode()) + row_bytes)
            row_bytes += file.read(1) == b"\n"
        if _has_bytes(path, header.end() + count * row_bytes + len("".join(words).encode()) + 2):
            raise _wrong_count(path, header, "more")
    return Vectors(path.name, words, stored.vectors[: len(words)])


def _from_fasttext(path: Path, start: bytes) -> Vectors:
    from gensim.models.fasttext import load_facebook_vectors

    # gensim never returns from a file that ends inside its word list.
    width, buckets, count = _FASTTEXT_HEADER.unpack_from(start)
    if not _has_bytes(path, 4 * width * (buckets + count)):
        raise InputError(f"{path} is cut short or quantised (.ftz). Use a complete .bin or .vec file.")
    try:
        with _uncompressed(path) as plain:
            stored = load_facebook_vectors(str(plain))
    except NotImplementedError as error:
        raise InputError(f"{path} is a fastText classifier. Use the .vec file written beside it.") from error
    has_subwords = stored.bucket > 0 and stored.max_n >= stored.min_n
    subwords = Subwords(stored.min_n, stored.max_n, stored.vectors_ngrams) if has_subwords else None
    return Vectors(path.name, list(stored.index_to_key), stored.vectors, subwords)


@contextmanager
def _uncompressed(path: Path) -> Iterator[Path]:
    """gensim reads a fastText table straight from the file descriptor, so it must not be compressed."""
    with path.open("rb") as file:
        plain = file.read(len(_FASTTEXT_MAGIC)) == _FASTTEXT_MAGIC
    if plain:
        yield path.absolute()
        return
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "vectors.bin")
        with _open(path) as source, copy.open("wb") as target:
            shutil.copyfileobj(source, target)
        yield copy


def _wrong_count(path: Path, header: re.Match[bytes], found: str) -> InputError:
    return InputError(
        f"The header of {path} promises {int(header[1]):,} vectors of width {int(header[2])}, "
        f"but the file has {found}. Get a complete copy, or correct its first line."
    )
