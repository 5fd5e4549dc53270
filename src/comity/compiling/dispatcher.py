"""Numba's dispatcher, with Comity's cache, and safe to interrupt."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

from numba.core import event
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher
from numba.core.types.misc import unliteral

from comity.compiling import stopping
from comity.compiling.cache import KernelCache

_PASS = "numba:run_pass"
_STOP_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


class Dispatcher(CPUDispatcher):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        super().__init__(function, locals={}, targetoptions=options)
        self._cache = KernelCache(function)

    def compile(self, sig: Any) -> Any:
        """Load or compile the code for some argument types."""
        in_main_thread = threading.current_thread() is threading.main_thread()
        interruptible = (
            _signals_between_passes() if in_main_thread else event.install_listener(_PASS, _Stop())
        )
        with global_compiler_lock, interruptible:
            return super().compile(sig)

    def get_call_template(self, args: Any, kws: Any) -> Any:
        """Type a call from another kernel. Numba would compile this again for each constant passed to it."""
        return super().get_call_template(tuple(map(unliteral, args)), kws)


class _Stop(event.Listener):  # type: ignore[misc]
    """Ends a thread's compiling, which a command that is stopping would otherwise wait for."""

    def check(self, occasion: object) -> None:
        if stopping.requested.is_set():
            raise SystemExit

    on_start = on_end = check


class _HeldSignals(event.Listener):  # type: ignore[misc]
    """Collects signals, and runs their handlers when a compiler pass starts or ends."""

    def __init__(self) -> None:
        self.handlers: dict[int, Callable[[int, FrameType | None], Any]] = {
            number: handler for number in _STOP_SIGNALS if callable(handler := signal.getsignal(number))
        }
        self._held: list[int] = []

    def __call__(self, number: int, frame: FrameType | None) -> None:
        self._held.append(number)

    def deliver(self, occasion: object = None) -> None:
        while self._held:
            number = self._held.pop(0)
            self.handlers[number](number, None)

    on_start = on_end = deliver


@contextmanager
def _signals_between_passes() -> Iterator[None]:
    """Keep signal handlers out of LLVM's callbacks and finalisers.

    An exception raised in one of those is printed and lost, and leaves the kernel half built.
    """
    held = _HeldSignals()
    if any(isinstance(handler, _HeldSignals) for handler in held.handlers.values()):  # By a calling kernel.
        yield
        return
    try:
        for number in held.handlers:
            signal.signal(number, held)
        with event.install_listener(_PASS, held):
            yield
    finally:
        for number, handler in held.handlers.items():
            if signal.getsignal(number) is held:  # A handler may have installed another.
                signal.signal(number, handler)
        held.deliver()
