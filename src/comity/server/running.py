"""Starting and stopping the server's processes."""

import gc
import json
import os
import signal
import socket
import sys
from contextlib import ExitStack
from dataclasses import asdict
from ipaddress import ip_address
from pathlib import Path
from tempfile import TemporaryDirectory

import uvicorn
from fastapi import FastAPI
from uvicorn.supervisors import Multiprocess

from comity.errors import InputError
from comity.server import feedback, limits
from comity.server.app import create_app
from comity.server.connection import Connection
from comity.server.loading import compile_in_another_process, load_served
from comity.server.protocols.perspective.scale import caveat
from comity.server.settings import Settings

_SETTINGS_VARIABLE = "_COMITY_WORKER_SETTINGS"
_SHARED_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"
_LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"timed": {"format": "%(asctime)s %(levelname)s %(message)s"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "timed"}},
    "loggers": {
        "comity": {"handlers": ["stderr"], "level": "INFO", "propagate": False},
        "uvicorn": {"handlers": ["stderr"], "level": "WARNING", "propagate": False},
    },
}


def run(settings: Settings) -> None:
    """Serve until SIGTERM or Ctrl-C. What can be wrong with the settings is raised before a worker starts."""
    with ExitStack() as cleanup:
        # From here on a caller waits for the model to load, and is not refused.
        listener = cleanup.enter_context(_listen(settings))
        feedback.check(Path(settings.feedback_db))
        print("Loading the model. The first start also compiles its kernels.", file=sys.stderr)
        if settings.workers == 1:
            compile_in_another_process(settings.model, settings.policy)
        # With several workers this one is not served, but it has checked the model and compiled the kernels.
        app: FastAPI | str = _warm_app(settings, None)
        if warning := caveat(settings.model):
            print(f"Warning: {warning}", file=sys.stderr)
        if settings.workers > 1:
            os.environ[_SHARED_VARIABLE] = cleanup.enter_context(TemporaryDirectory(prefix="comity-"))
            os.environ[_SETTINGS_VARIABLE] = json.dumps(asdict(settings))
            app = f"{__name__}:{worker_app.__name__}"
        config = uvicorn.Config(
            app,
            factory=isinstance(app, str),
            workers=settings.workers,
            http=Connection,
            ws="none",
            log_config=_LOGGING,
            access_log=False,  # It would show query strings, and so keys.
            server_header=False,
            timeout_keep_alive=75,  # Longer than proxies keep an idle connection.
            timeout_graceful_shutdown=limits.SECONDS_TO_SEND + 30,
            timeout_worker_healthcheck=60,
        )
        # Uvicorn raises the signal again when it has finished the requests in flight.
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda number, frame: sys.exit(0))
        host, port, *_ = listener.getsockname()
        print(f"Serving on http://{f'[{host}]' if ':' in host else host}:{port}", file=sys.stderr, flush=True)
        if settings.workers > 1:
            Multiprocess(config, [listener]).run()
        else:
            uvicorn.Server(config).run([listener])


def worker_app() -> FastAPI:
    settings = Settings(**json.loads(os.environ[_SETTINGS_VARIABLE]))
    return _warm_app(settings, Path(os.environ[_SHARED_VARIABLE]))


def _warm_app(settings: Settings, shared: Path | None) -> FastAPI:
    app = create_app(settings, load_served(settings.model, settings.policy), shared)
    gc.freeze()  # A full collection would otherwise walk all of Numba, and stall every request meanwhile.
    return app


def _listen(settings: Settings) -> socket.socket:
    try:
        family, *_, address = socket.getaddrinfo(settings.host, None, type=socket.SOCK_STREAM)[0]
    except (OSError, UnicodeError):
        raise InputError(f"{settings.host!r} is not an address. Try --host 127.0.0.1.") from None
    host = str(address[0])
    if not (ip_address(host).is_loopback or settings.api_keys or settings.allow_no_keys):
        raise InputError(
            f"On {host}, other machines could use this server and store feedback in it. "
            "Set a key with --api-key or COMITY_API_KEYS, or pass --allow-no-keys."
        )
    try:
        return socket.create_server((host, settings.port), family=family)
    except OSError as error:
        raise InputError(
            f"Cannot listen on {host}, port {settings.port}: {os.strerror(error.errno or 0).lower()}. "
            "Choose another --port or --host."
        ) from None
