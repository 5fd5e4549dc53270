"""A signal stops the compiler, even one that arrives inside a callback from C, as LLVM's are."""

import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from comity import cli
from comity.compiling import stopping

pytestmark = pytest.mark.usefixtures("folders")

SIGNALLING = """
import ctypes, signal
import numba
from numba.extending import intrinsic
from comity.compiling.kernels import kernel, step

pending = []

@intrinsic
def one(typing):
    def generate(context, builder, signature, arguments):
        if pending:
            ctypes.CFUNCTYPE(None)(lambda: signal.raise_signal(pending.pop()))()
        return context.get_constant(numba.int64, 1)

    return numba.int64(), generate

@step
def inner():
    return one()

@kernel
def toy():
    return inner()
"""


@pytest.fixture(params=[signal.SIGINT, signal.SIGTERM])
def stop(request):
    before = signal.signal(request.param, lambda number, frame: sys.exit(number))
    yield request.param
    signal.signal(request.param, before)


def test_a_signal_stops_the_compiler_and_spoils_nothing(install, stop):
    module, handler = install(SIGNALLING), signal.getsignal(stop)
    module.pending.append(stop)
    with pytest.raises(SystemExit, match=str(stop.value)):
        module.toy()
    assert not module.toy.signatures
    assert signal.getsignal(stop) is handler
    assert module.toy() == 1


def test_any_thread_may_compile(install):
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(install().toy, 7).result() == 35


@pytest.mark.parametrize(
    ("number", "leaves"), [(signal.SIGINT, KeyboardInterrupt), (signal.SIGTERM, SystemExit)]
)
def test_a_command_that_is_stopped_does_not_wait_for_another_thread(install, monkeypatch, number, leaves):
    monkeypatch.setattr(stopping, "requested", threading.Event())
    module = install()
    with pytest.raises(leaves):
        cli._unwind(number, None)
    with ThreadPoolExecutor(1) as pool:
        assert isinstance(pool.submit(module.toy, 7).exception(), SystemExit)
    assert not module.toy.signatures
