"""Starting and stopping the server's processes."""

import gc
import os
import signal
import socket
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from dataclasses import replace
from functools import partial
from ipaddress import ip_address
from logging.config import dictConfig
from pathlib import Path
from tempfile import TemporaryDirectory

import uvicorn
from fastapi import FastAPI

from comity.bridges.community import Community
from comity.errors import ComityError, InputError
from comity.model import storage
from comity.review import store
from comity.review.learning import models
from comity.server import limits, metrics, workers
from comity.server.app import create_app
from comity.server.loading import Served, compile_in_another_process, load_served
from comity.server.policies import blocking_described
from comity.server.protocols.review import upkeep
from comity.server.settings import Settings
from comity.server.transport.connection import Connection

_LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"timed": {"format": "%(asctime)s %(levelname)s %(message)s"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "timed"}},
    "loggers": {
        "comity": {"handlers": ["stderr"], "level": "INFO", "propagate": False},
        "discord": {"handlers": ["stderr"], "level": "WARNING", "propagate": False},
        "uvicorn": {"handlers": ["stderr"], "level": "WARNING", "propagate": False},
    },
}


def run(settings: Settings) -> None:
    """Serve until SIGTERM or Ctrl-C. What can be wrong with the settings is raised before a worker starts."""
    with ExitStack() as cleanup:
        # From here on a caller waits for the model to load, and is not refused.
        listener = cleanup.enter_context(listen(settings))
        host, port, *_ = listener.getsockname()
        settings = replace(settings, host=host, port=port)
        store.check(Path(settings.feedback_db))
        models.keep(Path(settings.feedback_db), settings.model)
        for line in Community(settings.bridges, settings.review_page).described():
            print(line, file=sys.stderr)
        if settings.review:
            upkeep.prepare(settings)
        _allow_many_connections()
        # Uvicorn raises the signal again when it has finished the requests in flight.
        cleanup.enter_context(_on_stop_signals(sys.exit))
        print("Loading the model.", file=sys.stderr, flush=True)
        compile_in_another_process(model := _model_in_use(settings), settings.policy)
        served = _loaded(model)
        app = create_app(settings, served)  # With several workers it is not served, but has been checked.
        _announce(settings, served)
        dictConfig(_LOGGING)
        print(f"Serving on {settings.url}", file=sys.stderr, flush=True)
        if settings.workers == 1:
            with upkeep.running(settings) if settings.review else nullcontext():
                _serve(app, listener)
            return
        shared = Path(cleanup.enter_context(TemporaryDirectory(prefix="comity-")))
        gc.freeze()  # A collection in a worker would write to every object, and so copy it.
        worker = partial(_work, settings, listener, shared, {model: served} if workers.FORKED else {})
        workers.supervise([partial(_keep_up, settings)] * settings.review + [worker] * settings.workers)


def _work(settings: Settings, listener: socket.socket, shared: Path, inherited: dict[str, Served]) -> None:
    metrics.record_in(shared)
    model = _model_in_use(settings)
    _serve(create_app(settings, inherited.get(model) or _loaded(model), shared), listener)


def _keep_up(settings: Settings) -> None:
    dictConfig(_LOGGING)
    with upkeep.running(settings):
        while True:
            time.sleep(1)


def _serve(app: FastAPI, listener: socket.socket) -> None:
    gc.freeze()  # A full collection would otherwise walk all of Numba, and stall every request meanwhile.
    config = uvicorn.Config(
        app,
        http=Connection,
        ws="none",
        log_config=_LOGGING,
        access_log=False,  # It would show query strings, and so keys.
        server_header=False,
        timeout_keep_alive=75,  # Longer than proxies keep an idle connection.
        timeout_graceful_shutdown=limits.SECONDS_TO_SEND + 30,
    )
    uvicorn.Server(config).run([listener])


def _loaded(model: str) -> Served:
    # There is nothing to finish yet, and an exception raised inside the compiler's callbacks would be lost.
    with _on_stop_signals(os._exit):
        return load_served(model)


def _model_in_use(settings: Settings) -> str:
    """Begin with a learned model that was switched to, since the policy may name a label that only it has."""
    if settings.review and (active := models.active(Path(settings.feedback_db))).report is not None:
        with suppress(ComityError):  # The worker will log why it does not load.
            storage.read(Path(active.source))
            return active.source
    return settings.model


def _announce(settings: Settings, served: Served) -> None:
    undetected = ", ".join(served.categories.undetected)
    print(
        f"/v1/moderations does not detect these categories, and always says false: {undetected}.",
        file=sys.stderr,
    )
    if served.curves and not served.scale_is_fitted:
        print(
            "Warning: this model has no fitted mapping to Perspective's scale, so scores on its routes are "
            "approximate. Fit one with scripts/fit_perspective_scale.py.",
            file=sys.stderr,
        )
    if settings.bridges.act:
        print(blocking_described(settings, served), file=sys.stderr)


@contextmanager
def _on_stop_signals(leave: Callable[[int], object]) -> Iterator[None]:
    """Call `leave` with status 0 on SIGTERM or Ctrl-C."""
    before = {n: signal.signal(n, lambda number, frame: leave(0)) for n in (signal.SIGTERM, signal.SIGINT)}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _allow_many_connections() -> None:
    """The usual soft limit of 1,024 open files would let as many idle connections shut all others out."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        with suppress(ValueError, OSError):  # macOS reports a higher hard limit than it grants.
            wanted = limits.CONNECTIONS if hard == resource.RLIM_INFINITY else min(hard, limits.CONNECTIONS)
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))


def listen(settings: Settings) -> socket.socket:
    try:
        family, *_, address = socket.getaddrinfo(settings.host, None, type=socket.SOCK_STREAM)[0]
    except (OSError, UnicodeError):
        raise InputError(f"{settings.host!r} is not an address. Try --host 127.0.0.1.") from None
    host = str(address[0])
    if not (ip_address(host).is_loopback or settings.keys or settings.allow_no_keys):
        raise InputError(
            f"On {host}, other machines could use this server and store feedback in it. "
            "Set a key with --api-key or COMITY_API_KEYS, or pass --allow-no-keys."
        )
    try:
        listener = socket.create_server((host, settings.port), family=family)
    except OSError as error:
        raise InputError(
            f"Cannot listen on {host}, port {settings.port}: {os.strerror(error.errno or 0).lower()}. "
            "Choose another --port or --host."
        ) from None
    # Connections inherit this. uvloop would set it on each, but asyncio skips a socket from `create_server`.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
