"""A cache is used wherever it fits, never where it does not, and is never a reason to fail."""

import errno
import os
import subprocess
import sys
import zlib
from pathlib import Path

import numba
import pytest

from comity import ComityError
from comity.compiling import cache, portable

pytestmark = pytest.mark.usefixtures("folders")


def compiles(module):
    """Run the toy kernel, and say whether it had to be compiled."""
    assert module.toy(7) == 35
    return bool(module.toy.stats.cache_misses)


@pytest.fixture
def make_read_only(monkeypatch):
    """Permissions would not stop root."""

    def refuse(path):
        raise OSError(errno.EROFS, os.strerror(errno.EROFS))

    return lambda: monkeypatch.setattr(cache, "replacing", refuse)


def test_a_kernel_is_compiled_once_and_the_wait_is_explained(install, caplog):
    assert compiles(install())
    assert [message[:17] for message in caplog.messages] == ["Compiling kernels"]
    cache._warn_once.cache_clear()
    assert not compiles(install())
    assert len(caplog.messages) == 1


def test_each_list_of_types_has_its_own_code(install):
    assert compiles(install())
    assert install().toy(0.5) == 2.5
    assert not compiles(install())


def test_a_step_is_not_compiled_again_for_each_constant(install):
    module = install()
    assert compiles(module)
    assert len(module.scaled.signatures) == 1


@pytest.mark.parametrize("place", [0, 2])
def test_kernels_are_used_from_any_folder_on_a_read_only_file_system(install, folders, make_read_only, place):
    assert compiles(install())
    folders[1].rename(folders[place])
    make_read_only()
    assert not compiles(install())


def test_a_change_to_a_module_that_it_may_call_renews_a_kernel(install):
    assert compiles(install(neighbour="SIZE = 1"))
    assert compiles(install(neighbour="SIZE = 2"))


@pytest.mark.parametrize(
    ("owner", "name", "value"),
    [
        (numba, "__version__", "0.1"),
        (sys.implementation, "cache_tag", "cpython-30"),
        (cache.config, "BOUNDSCHECK", 1),
        (type(cache.cpu_target.target_context.codegen()), "_get_host_cpu_name", lambda self: "other"),
        (cache, "SHARED_SOURCES", ("errors.py",)),
    ],
)
def test_shipped_kernels_that_do_not_fit_are_compiled_again(
    install, folders, monkeypatch, owner, name, value
):
    assert compiles(install())
    folders[1].rename(folders[0])
    monkeypatch.setattr(owner, name, value)
    assert compiles(install())
    assert not compiles(install())


@pytest.mark.parametrize("fits", [True, False])
def test_portable_kernels_are_used_on_every_cpu_that_runs_them(install, monkeypatch, fits):
    codegen = cache.cpu_target.target_context.codegen()
    platform, *_ = codegen.magic_tuple()
    with monkeypatch.context() as builder:
        builder.setattr(type(codegen), "magic_tuple", lambda _: (platform, *portable.ENVIRONMENT.values()))
        assert compiles(install())
    monkeypatch.setattr(cache, "_portable_runs_here", lambda: fits)
    assert compiles(install()) != fits


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: b"",
        lambda content: content[:-1],
        lambda content: content[:999] + bytes([content[999] ^ 1]) + content[1000:],
        lambda content: zlib.compress(b"not a kernel"),
    ],
    ids=["empty", "cut short", "one bit", "something else"],
)
@pytest.mark.parametrize("place", [0, 1])
def test_a_damaged_file_is_compiled_again_once(install, folders, damage, place):
    assert compiles(install())
    for file in folders[1].rename(folders[place]).iterdir():
        file.write_bytes(damage(file.read_bytes()))
    assert compiles(install())
    assert not compiles(install())


def test_the_next_folder_is_used_if_one_cannot_be_made(install, folders):
    folders[1].touch()
    assert compiles(install())
    assert not compiles(install())


def test_kernels_run_and_say_so_once_if_they_cannot_be_kept(install, make_read_only, caplog):
    make_read_only()
    assert compiles(install())
    _, warning = caplog.messages
    assert "Read-only file system" in warning
    assert "NUMBA_CACHE_DIR" in warning


@pytest.mark.skipif(sys.platform == "win32", reason="has no limit on file size")
def test_a_limit_on_file_size_stops_nothing_and_leaves_nothing(install, tmp_path):
    script = (
        "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (99, 99)); import toy; print(toy.toy(7))"
    )
    run = subprocess.run(
        [sys.executable, "-B", "-c", script],
        cwd=Path(install().__file__).parent,
        env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert (run.returncode, run.stdout) == (0, "35\n")
    assert f"cannot be kept in {tmp_path / 'comity'} (File too large)" in run.stderr
    assert not list((tmp_path / "comity").iterdir())


def test_filling_gathers_kernels_in_the_first_folder(install, folders):
    assert compiles(install())
    folders[1].rename(folders[2])
    assert not cache.is_full()
    with cache.filling():
        assert not compiles(install())
    folders[2].rename(folders[2].with_name("gone"))
    assert cache.is_full()
    assert not compiles(install())


def test_filling_writes_nothing_if_the_shipped_kernels_fit(install, folders):
    with cache.filling():
        assert compiles(install())
    folders[1].rename(folders[0])
    with cache.filling():
        assert not compiles(install())
    assert not folders[1].exists()


def test_filling_fails_at_the_first_kernel_that_cannot_be_kept(install, make_read_only):
    make_read_only()
    module = install()
    with pytest.raises(ComityError, match="Read-only file system"), cache.filling():
        module.toy(7)
    assert not module.toy.signatures
    assert not cache.is_full()
