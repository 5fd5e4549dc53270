"""The processes of a server that has several: starting them, replacing those that die, and stopping them."""

import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Sequence
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess

from comity.server.errors import log

FORKED = sys.platform == "linux"
"""A forked worker shares all that its parent has loaded. On macOS, a fork is not safe."""

_PAUSE_SECONDS = 0.5


def supervise(jobs: Sequence[Callable[[], object]]) -> None:
    """Keep each job running in a process of its own, until a signal's handler raises.

    The caller must have no other thread and no open database, since a fork would inherit their locks.
    """
    context = multiprocessing.get_context("fork") if FORKED else multiprocessing.get_context("spawn")
    processes: dict[int, BaseProcess] = {}

    def start(number: int) -> None:
        process = context.Process(target=_work, args=(jobs[number], os.getpid()))
        process.start()
        processes[number] = process

    try:
        for number in range(len(jobs)):
            start(number)
        while True:
            ended = wait([process.sentinel for process in processes.values()])
            time.sleep(_PAUSE_SECONDS)  # One that cannot start must not take every core.
            for number, process in list(processes.items()):
                if process.sentinel in ended:
                    process.join()
                    code = process.exitcode or 0
                    cause = f"signal {-code}" if code < 0 else f"exit status {code}"
                    log.error("Worker %d died, with %s. Another is starting.", process.pid, cause)
                    start(number)
    finally:
        for process in processes.values():
            process.terminate()
        for process in processes.values():
            process.join()


def _work(job: Callable[[], object], parent: int) -> None:
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: sys.exit(0))
    threading.Thread(target=_stop_with, args=(parent,), daemon=True).start()
    job()


def _stop_with(parent: int) -> None:
    """A parent that is killed cannot stop its workers, which would keep the port."""
    if FORKED:  # The parent's sentinel would stay open in the workers that were forked later.
        while os.getppid() == parent:
            time.sleep(_PAUSE_SECONDS)
    elif process := multiprocessing.parent_process():
        process.join()
    signal.raise_signal(signal.SIGTERM)
