"""Finding the files of a corpus in folders, globs and zips, and the names that their outputs get."""

from __future__ import annotations

import errno
import glob
import os
import re
import zipfile
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from itertools import takewhile
from pathlib import Path, PurePath, PurePosixPath, PureWindowsPath
from typing import IO

from comity.errors import InputError
from comity.tables.compression import FREE_BYTES, MAX_RATIO, ZIP_STARTS, open_zip, split_suffix
from comity.tables.formats import Format, format_of
from comity.tables.options import ReadOptions
from comity.tables.reader import is_archive
from comity.tables.source import BadRow, Source, open_member, open_source

_OPEN_ZIPS = 8
_MAGIC = re.compile(r"[*?[]")
# What systems and editors leave beside a user's files.
_LITTER = re.compile(r"\..*|~\$.*|__MACOSX|_SUCCESS|_temporary")
# The files of these tables include those that were deleted or rewritten, and only the log says which.
_TABLE_LOGS = {"_delta_log": "Delta", ".hoodie": "Hudi", "metadata/*.metadata.json": "Iceberg"}


@dataclass(frozen=True)
class Shard:
    name: PurePath
    """Relative to the corpus, and so to the output folder."""
    origin: str
    """What it is called in messages."""
    size: int
    open: Callable[[], AbstractContextManager[IO[bytes]]]
    max_bytes: int | None = None
    """For a member of a zip that is compressed itself: its share of what the zip may unpack to."""
    path: Path | None = None
    """Its absolute path, unless it is in a zip."""

    @property
    def may_lack_comments(self) -> bool:
        """Exports keep users and settings in JSON files beside the messages. Spark leaves empty files."""
        return self.size == 0 or self.name.suffix.lower() == ".json"

    @contextmanager
    def source(self, options: ReadOptions, set_aside: Callable[[BadRow], None] | None) -> Iterator[Source]:
        options = replace(options, max_bytes=self.max_bytes or options.max_bytes)
        with self.open() as file, open_source(file, options, self.origin, set_aside) as source:
            yield source


@dataclass
class Corpus:
    name: str
    shards: list[Shard] = field(default_factory=list)
    passed_over: list[str] = field(default_factory=list)
    """Files whose names are not those of any format."""
    earlier_outputs: list[str] = field(default_factory=list)
    """Files that were left out because a job wrote them."""
    files: list[Path] = field(default_factory=list)
    """The files on disk that the shards are read from."""

    def checked(self) -> Corpus:
        if not self.shards:
            others = f" It has {self.passed_over[0]}, whose name is of no format." if self.passed_over else ""
            raise InputError(f"{self.name} holds no file of comments.{others}")
        return self


def name_of(paths: Sequence[str]) -> str:
    return ", ".join(paths[:3]) + ", ..." * (len(paths) > 3)


def is_corpus(paths: Sequence[str]) -> bool:
    """Whether the paths are anything but one file of comments."""
    first = Path(paths[0])
    return len(paths) > 1 or first.is_dir() or _is_pattern(paths[0]) or _is_zip(first)


def find_corpus(paths: Sequence[str], outputs: Collection[Path] = ()) -> Corpus:
    """List the shards. Their names are relative to the deepest folder that holds all `paths`.

    `outputs` are files and folders to leave out of any folder that is searched.
    """
    corpus, excluded = Corpus(name_of(paths)), set(map(absolute, outputs))
    found: dict[Path, Path] = {}
    for path in paths:
        found |= {absolute(file): file for file in _files(path, excluded, corpus.passed_over)}
    if list(map(Path, paths)) != list(found.values()) or len(paths) > 1:  # One file is read as it is.
        parquet = [file for file in found if format_of(file.name) is Format.PARQUET]
        for above in sorted({parent for file in parquet for parent in file.parents}):
            _check_not_table(os.fspath(above), [log for log in _TABLE_LOGS if any(above.glob(log))])
    root = os.path.commonpath([absolute(base_of(path)) for path in paths])
    opener = lru_cache(_OPEN_ZIPS)(lambda file: open_zip(file, file, None))
    for whole, file in sorted(found.items()):
        name = whole.relative_to(root)
        corpus.files.append(file)
        if _is_zip(file):
            folder = PurePath() if list(map(Path, paths)) == [file] else name.with_suffix("")
            _add_members(corpus, partial(opener, os.fspath(file)), os.fspath(file), folder, None)
        else:
            size = file.stat().st_size
            corpus.shards.append(Shard(name, os.fspath(file), size, partial(_open_file, file), path=whole))
    return corpus.checked()


def corpus_in(source: Source) -> Corpus:
    """List the shards of a zip that is already open."""
    max_bytes = source.options.max_bytes
    archive = source.cleanup.enter_context(open_zip(source.seekable(), source.name, max_bytes))
    corpus = Corpus(source.name)
    _add_members(corpus, lambda: archive, source.name, PurePath(), max_bytes)
    return corpus.checked()


def _files(path: str, excluded: set[Path], passed_over: list[str]) -> Iterator[Path]:
    if _is_pattern(path):
        excluded = excluded - {base := absolute(base_of(path)), *base.parents}
        matches = [Path(match) for match in sorted(glob.glob(path, recursive=True))]  # noqa: PTH207
        matches = [
            match for match in matches if excluded.isdisjoint([absolute(match), *absolute(match).parents])
        ]
        if not matches:
            raise InputError(f"No file matches {path}.")
        # A pattern such as `*.log` chooses its files, but `*` also finds a README.
        chosen = not any(_is_readable(match.name) or match.is_dir() for match in matches)
        for match in matches:
            yield from [match] if chosen else _search(match, excluded, passed_over)
    elif Path(path).is_dir():
        for child in sorted(Path(path).iterdir()):
            yield from _search(child, excluded, passed_over)
    elif Path(path).is_file():
        yield Path(path)
    elif Path(path).exists():
        raise InputError(f"{path} is a pipe or a device, which can only be scored by itself.")
    else:
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), path)


def _search(path: Path, excluded: set[Path], passed_over: list[str]) -> Iterator[Path]:
    """Links to folders are not followed, since they can form a loop."""
    if _LITTER.fullmatch(path.name) or absolute(path) in excluded:
        return
    if path.is_dir() and not path.is_symlink():
        for child in sorted(path.iterdir()):
            yield from _search(child, excluded, passed_over)
    elif path.is_file() and _is_readable(path.name):
        yield path
    else:
        passed_over.append(os.fspath(path))


def _add_members(
    corpus: Corpus, archive: Callable[[], zipfile.ZipFile], name: str, folder: PurePath, max_bytes: int | None
) -> None:
    members = [member for member in archive().infolist() if not member.is_dir()]
    for member in sorted(members, key=lambda member: member.filename):
        parts, origin = PureWindowsPath(member.filename).parts, f"{name}/{member.filename}"
        _check_not_table(name, [log for log in _TABLE_LOGS if _is_in(log, PurePosixPath(*parts))])
        if not parts or any(map(_LITTER.fullmatch, parts)):
            continue
        if not _is_readable(parts[-1]) or parts[-1].lower().endswith(".zip"):
            corpus.passed_over.append(origin)
            continue
        share = FREE_BYTES // len(members) + MAX_RATIO * member.compress_size
        if max_bytes is not None:
            share = min(share, max_bytes // len(members) + member.file_size)
        opener = partial(_open_member, archive, member, origin)
        corpus.shards.append(Shard(folder.joinpath(*parts), origin, member.file_size, opener, share))


def _is_in(log: str, member: PurePosixPath) -> bool:
    return any(path.match(log) for path in (member, *member.parents))


def _check_not_table(name: str, logs: Collection[str]) -> None:
    if kind := next(map(_TABLE_LOGS.get, logs), None):
        raise InputError(
            f"{name} holds a table in the {kind} format, whose files still have its deleted rows. "
            f'Read it with spark.read.format("{kind.lower()}") and use comity.spark.score, '
            "or export it to plain Parquet."
        )


def _open_file(path: Path) -> IO[bytes]:
    return path.open("rb")


def _open_member(
    archive: Callable[[], zipfile.ZipFile], member: zipfile.ZipInfo, name: str
) -> AbstractContextManager[IO[bytes]]:
    return open_member(archive(), member, name)


def _is_readable(name: str) -> bool:
    """Whether a name is that of a format, a zip, or a compressed file such as Reddit's `RC_2005-12.zst`."""
    stem, compression = split_suffix(name.lower())
    return bool(format_of(name) or stem.endswith(".zip") or (compression and not stem.endswith(".tar")))


def _is_zip(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        if file.read(4) not in ZIP_STARTS:
            return False
    with open_source(path, ReadOptions()) as source:
        return is_archive(source)


def _is_pattern(path: str) -> bool:
    return bool(_MAGIC.search(path)) and not Path(path).exists()


def base_of(path: str) -> Path:
    """The folder that the names of a path's files start from."""
    if _is_pattern(path):
        return Path(*takewhile(lambda part: not _MAGIC.search(part), Path(path).parts))
    return Path(path) if Path(path).is_dir() else Path(path).parent


def absolute(path: Path) -> Path:
    """Following links would lose the names in a folder of links, such as Hugging Face's cache."""
    return Path(os.path.abspath(path))  # noqa: PTH100
