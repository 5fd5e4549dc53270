"""Compiled kernels on disk.

Numba's own cache belongs to one path, is ignored when it is read-only, raises when a file is damaged, and
misses a change to the functions that a kernel calls. Here a file is named by a digest of everything that its
code depends on, so it is valid wherever it is found. One that cannot be read or written is only a miss.
"""

import hashlib
import logging
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from inspect import getfile
from itertools import product
from pathlib import Path
from typing import Any

import llvmlite
import numba
from numba.core import config, serialize
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys
from numba.misc.appdirs import user_cache_dir

from comity.atomic import replacing
from comity.compiling import portable
from comity.errors import ComityError

_PACKAGE = Path(__file__).parents[1]
_SHIPPED = Path(__file__).with_name("shipped")  # Filled when the wheel is built.

SHARED_SOURCES = (
    "compiling/kernels.py",
    "compiling/dispatcher.py",
    "text/*.py",
    "text/*/*.py",
    "text/tables/*",
    "scorers/*.py",
)
"""A kernel may use code and tables from these files, and from the modules in its own folder."""

_MARKER = "full-{}"

_portable_runs_here = cache(portable.runs_here)
_filling = ContextVar("filling", default=False)


class KernelCache(NullCache):  # type: ignore[misc]
    """The files of one function: one for each list of argument types."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._name = f"{function.__name__}-{{}}.nbc"
        # Read now, since the files may be edited or upgraded before the function is first called.
        sources = _digest(_PACKAGE, *SHARED_SOURCES), _digest(Path(getfile(function)).parent, "*.py")
        self._identity = (sources, function.__module__, function.__qualname__)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # Numba's own cache imports all of its library here, which only compiling needs: 40 MB and 0.3 s.
        rtsys.initialize(target_context)
        for folder, name, content in _copies(self._name, self._identity, sig):
            try:
                compiled = CompileResult._rebuild(target_context, *serialize.loads(zlib.decompress(content)))
            except Exception:  # The file is damaged, which zlib's checksum shows, or it does not load here.
                continue
            if _filling.get() and folder != _SHIPPED:
                folders = _cache_folders()
                with suppress(OSError):
                    _write(name, content, folders[: folders.index(folder)])
            return compiled
        _warn_once("Compiling kernels for this machine. It can take two minutes, and later runs reuse them.")
        return None

    def save_overload(self, sig: Any, compiled: Any) -> None:
        if not compiled.library.has_dynamic_globals:  # Such code holds addresses in this process.
            content = zlib.compress(serialize.dumps(compiled._reduce()), level=1)
            _keep(self._name.format(_keys(self._identity, sig)[0]), content)


@contextmanager
def filling() -> Iterator[None]:
    """Put each kernel that the block runs in the first writable folder, unless it came with the package.

    Failing to keep a kernel is an error here. If the block succeeds, the cache counts as full.
    """
    before = _filling.set(True)
    try:
        yield
        if not is_full():
            _keep(_MARKER.format(_keys(_all_sources())[0]), b"")
    finally:
        _filling.reset(before)


def is_full() -> bool:
    """Whether `filling` has succeeded for this version of Comity, on a machine like this one."""
    return any(_copies(_MARKER, _all_sources()))


def _all_sources() -> str:
    return _digest(_PACKAGE, "**/*.py", *SHARED_SOURCES)


def _cache_folders() -> list[Path]:
    """The places that Numba would write to, in its order."""
    chosen = [Path(config.CACHE_DIR, "comity")] if config.CACHE_DIR else []
    own = Path(user_cache_dir("numba", appauthor=False), "comity")  # Relative if the user has no home.
    return [*chosen, Path(__file__).with_name("__pycache__"), *([own] if own.is_absolute() else [])]


def _copies(pattern: str, *particulars: object) -> Iterator[tuple[Path, str, bytes]]:
    """Yield the folder, name and content of each file that fits. `pattern` has a place for the key."""
    for name, folder in product(map(pattern.format, _keys(*particulars)), (_SHIPPED, *_cache_folders())):
        with suppress(OSError):
            yield folder, name, (folder / name).read_bytes()


def _write(name: str, content: bytes, folders: Iterable[Path]) -> None:
    """Write to the first folder that allows it, or raise the first one's error."""
    errors = []
    for folder in folders:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            with replacing(folder / name) as file:
                file.write(content)
            return
        except OSError as error:
            errors.append(error)
    if errors:
        raise errors[0]


def _keep(name: str, content: bytes) -> None:
    folders = _cache_folders()
    try:
        _write(name, content, folders)
    except OSError as error:
        problem = (
            f"Compiled kernels cannot be kept in {folders[0]} ({error.strerror}), so each run will compile "
            "them again. Set NUMBA_CACHE_DIR to a writable folder with room."
        )
        if _filling.get():
            raise ComityError(problem) from error
        _warn_once(problem)


def _keys(*particulars: object) -> list[str]:
    """The key of code for this CPU and then, if that runs here and no CPU was named, of portable code."""
    platform, *cpu = cpu_target.target_context.codegen().magic_tuple()  # The CPU's name and its features.
    cpus = [cpu, [portable.LEVEL, ""]] if config.CPU_NAME is None and _portable_runs_here() else [cpu]
    compiler = (
        (sys.implementation.cache_tag, getattr(sys, "abiflags", ""), numba.__version__, llvmlite.__version__),
        (platform, bool(config.BOUNDSCHECK), int(config.OPT)),
    )
    return [hashlib.sha256(repr((compiler, each, particulars)).encode()).hexdigest()[:24] for each in cpus]


@cache
def _digest(folder: Path, *patterns: str) -> str:
    files = [file for pattern in patterns for file in sorted(folder.glob(pattern))]
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


@cache
def _warn_once(message: str) -> None:
    logging.getLogger("comity").warning(message)
