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
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from comity.detector import load
from comity.errors import InputError
from comity.language import foreign_language
from comity.server import feedback, limits
from comity.server.app import create_app
from comity.server.perspective.scale import caveat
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
    host, port = _free_address(settings)
    feedback.check(Path(settings.feedback_db))
    # With several workers this one is not served, but it has checked the model and compiled the kernels.
    app: FastAPI | str = _warm_app(settings, None)
    if warning := caveat(settings.model):
        print(f"Warning: {warning}", file=sys.stderr)
    with ExitStack() as cleanup:
        if settings.workers > 1:
            os.environ[_SHARED_VARIABLE] = cleanup.enter_context(TemporaryDirectory(prefix="comity-"))
            os.environ[_SETTINGS_VARIABLE] = json.dumps(asdict(settings))
            app = f"{__name__}:{worker_app.__name__}"
        # Uvicorn raises the signal again when it has finished the requests in flight.
        signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(0))
        print(f"Serving on http://{f'[{host}]' if ':' in host else host}:{port}", file=sys.stderr, flush=True)
        uvicorn.run(
            app,
            factory=isinstance(app, str),
            host=host,
            port=port,
            workers=settings.workers,
            http=Protocol,
            ws="none",
            log_config=_LOGGING,
            access_log=False,  # It would show query strings, and so keys.
            server_header=False,
            timeout_keep_alive=75,  # Longer than proxies keep an idle connection.
            timeout_graceful_shutdown=limits.BODY_SECONDS + 30,
            timeout_worker_healthcheck=60,
        )


def worker_app() -> FastAPI:
    settings = Settings(**json.loads(os.environ[_SETTINGS_VARIABLE]))
    return _warm_app(settings, Path(os.environ[_SHARED_VARIABLE]))


def _warm_app(settings: Settings, shared: Path | None) -> FastAPI:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    detector = load(settings.model, threads=max(1, cores // settings.workers))
    # Kernels load, or compile, when first called. A spread of comments is likely to reach every stage.
    openings = ("Thanks", "What nonsense", "That is stupid", "Shut up", "You suck", "I hate this damn thing")
    detector.predict([f"{first}. {second}." for first in openings for second in openings])
    foreign_language("")
    app = create_app(settings, detector, shared)
    gc.freeze()  # A full collection would otherwise walk all of Numba, and stall every request meanwhile.
    return app


def _free_address(settings: Settings) -> tuple[str, int]:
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
        with socket.create_server((host, settings.port), family=family) as trial:
            return host, trial.getsockname()[1]
    except OSError as error:
        raise InputError(
            f"Cannot listen on {host}, port {settings.port}: {os.strerror(error.errno or 0).lower()}. "
            "Choose another --port or --host."
        ) from None


class Protocol(HttpToolsProtocol):
    """Uvicorn's quickest HTTP parser, with the limit on a request's line and headers that it lacks."""

    _head_bytes: int | None = None

    def on_message_begin(self) -> None:
        super().on_message_begin()
        self._head_bytes = 0

    def on_headers_complete(self) -> None:
        self._head_bytes = None
        super().on_headers_complete()

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        if self._head_bytes is not None and not self.transport.is_closing():
            self._head_bytes += len(data)
            if self._head_bytes > limits.HEAD_BYTES:
                self.send_400_response(f"The headers are over the limit of {limits.HEAD_BYTES:,} bytes.")
