"""The build hook, on a package whose warm-up is a stand-in."""

import shutil
import zipfile
from pathlib import Path

import pytest
from hatchling.builders.wheel import WheelBuilder

from comity.compiling import cache, portable

ROOT = Path(__file__).parents[2]
SHIPPED = cache._SHIPPED.relative_to(cache._PACKAGE.parent).as_posix()
WARMUP = """
import os, pathlib
print("Warming up")
folder = pathlib.Path(os.environ["NUMBA_CACHE_DIR"], "comity")
folder.mkdir()
(folder / "toy.nbc").touch()
(folder / ".unfinished.partial").touch()
"""


@pytest.fixture
def build(tmp_path):
    def run(warmup, **options):
        for name in ("pyproject.toml", "hatch_build.py", "README.md", "LICENSE", "NOTICE"):
            shutil.copy(ROOT / name, tmp_path)
        package = tmp_path / "src" / "comity" / "compiling"
        package.mkdir(parents=True)
        (package.parent / "__init__.py").touch()
        (package / "__init__.py").touch()
        (package / "warmup.py").write_text(warmup)
        shutil.copy(portable.__file__, package)
        wheels = list(WheelBuilder(str(tmp_path)).build(directory=str(tmp_path / "dist"), **options))
        assert {file.name for file in package.iterdir()} == {"__init__.py", "portable.py", "warmup.py"}
        return wheels

    return run


@pytest.mark.parametrize(
    ("warmup", "expected", "says"),
    [(WARMUP, [f"{SHIPPED}/toy.nbc"], "Warming up"), ("import a_missing_package", [], "were not compiled")],
    ids=["compiled", "failing"],
)
def test_the_wheel_holds_what_could_be_compiled(build, capfd, warmup, expected, says):
    (wheel,) = build(warmup, versions=["standard"])
    with zipfile.ZipFile(wheel) as files:
        assert [name for name in files.namelist() if name.startswith(SHIPPED)] == expected
    assert says in "".join(capfd.readouterr())


def test_an_editable_install_compiles_into_the_usual_cache(build, capfd, monkeypatch):
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    build(
        "import os; print('Cache:', os.environ.get('NUMBA_CACHE_DIR'))",
        versions=["editable"],
        hooks_only=True,
    )
    assert "Cache: None" in capfd.readouterr().out


@pytest.mark.skipif(not portable.runs_here(), reason="needs a CPU with AVX2")
def test_kernels_are_built_for_the_portable_level(build, capfd, monkeypatch):
    monkeypatch.delenv("NUMBA_CPU_NAME", raising=False)
    build("import os; print('For', os.environ['NUMBA_CPU_NAME'])", versions=["editable"], hooks_only=True)
    assert "For x86-64-v3" in capfd.readouterr().out
