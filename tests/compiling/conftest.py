import importlib.util
import itertools
import sys

import pytest

from comity.compiling import cache

TOY = """
from comity.compiling.kernels import kernel, step

@step
def scaled(number, factor):
    return number * factor

@kernel
def toy(number):
    return scaled(number, 2) + scaled(number, 3)
"""


@pytest.fixture
def folders(tmp_path, monkeypatch):
    """The shipped folder, then two that may be written to."""
    shipped, *writable = (tmp_path / name for name in ("shipped", "first", "second"))
    monkeypatch.setattr(cache, "_SHIPPED", shipped)
    monkeypatch.setattr(cache, "_cache_folders", lambda: writable)
    cache._warn_once.cache_clear()
    return shipped, *writable


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Import a new copy of a small module of kernels from a new folder, as a new install would."""
    numbers = itertools.count()

    def run(source=TOY, **neighbours):
        folder = tmp_path / f"install-{next(numbers)}"
        folder.mkdir()
        for name, content in {"toy": source, **neighbours}.items():
            (folder / f"{name}.py").write_text(content)
        spec = importlib.util.spec_from_file_location("toy", folder / "toy.py")
        module = importlib.util.module_from_spec(spec)
        monkeypatch.setitem(sys.modules, "toy", module)
        spec.loader.exec_module(module)
        return module

    return run
