"""Every test talks to a real server on loopback: in a thread, or as the `comity serve` process."""

import os
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from dataclasses import replace

import httpx
import pytest
import uvicorn

from comity.model import storage
from comity.server.app import create_app
from comity.server.loading import Served, load_served
from comity.server.protocols.review import upkeep
from comity.server.running import listen
from comity.server.settings import Settings
from comity.server.transport.connection import Connection


@pytest.fixture(scope="session")
def served():
    return load_served("balanced")


@pytest.fixture(scope="session")
def served_detector(served):
    return served.default_detector


@pytest.fixture(scope="session")
def altered():
    """Make a variant of the bundled model's first stage. `labels` maps the names of some to new `Label`s."""
    model = storage.read(storage.BUNDLED)

    def altered(labels=None, **changes):
        relabelled = tuple((labels or {}).get(label.name, label) for label in model.labels)
        return Served.of(replace(model, labels=relabelled, **changes), "fast")

    return altered


@pytest.fixture
def hooked(served):
    """Make a stand-in for the model, whose detectors call `hook` with the texts before they work on them.

    `only` names the one method that does so.
    """

    class Hooked:
        def __init__(self, detector, hook, only):
            self._detector, self._hook, self._only = detector, hook, only

        def __getattr__(self, name):
            real = getattr(self._detector, name)
            if not callable(real) or self._only not in (None, name):
                return real

            def method(texts, *rest, **options):
                self._hook([texts] if isinstance(texts, str) else texts)
                return real(texts, *rest, **options)

            return method

    return lambda hook, only=None: replace(
        served,
        detector=Hooked(served.detector, hook, only),
        default_detector=Hooked(served.default_detector, hook, only),
    )


@contextmanager
def serving(settings, served):
    listener = listen(replace(settings, port=0))
    settings = replace(settings, port=listener.getsockname()[1])
    if settings.review:
        upkeep.prepare(settings)
    with upkeep.running(settings) if settings.review else nullcontext():
        app = create_app(settings, replace(served))  # A copy, since a policy is applied in place.
        server = uvicorn.Server(uvicorn.Config(app, http=Connection, log_config=None, access_log=False))
        threading.Thread(target=server.run, args=([listener],), daemon=True).start()
        with connect(settings.url) as client:
            yield client
        server.should_exit = True


def connect(url):
    return httpx.Client(base_url=url, timeout=120, trust_env=False, verify=False)


@pytest.fixture(scope="session")
def client(served, tmp_path_factory):
    """A client of a server with the default settings."""
    feedback_db = tmp_path_factory.mktemp("server") / "feedback.sqlite"
    with serving(Settings(feedback_db=str(feedback_db)), served) as client:
        yield client


@pytest.fixture
def policy(tmp_path):
    (tmp_path / "policy.toml").write_text("""
        version = 1
        labels.threat.enabled = false
        terms = { allowed = ["stupid idiot"], blocked = ["<b>turnip</b>"] }
    """)
    return tmp_path / "policy.toml"


@pytest.fixture
def feedback_db(tmp_path):
    return tmp_path / "comity-feedback.sqlite"


@pytest.fixture
def serve(served, feedback_db):
    """Start a server with these settings, and return a client of it."""
    with ExitStack() as stack:
        yield lambda served=served, **settings: stack.enter_context(
            serving(Settings(feedback_db=str(feedback_db), **settings), served)
        )


@pytest.fixture
def start(tmp_path):
    """Run `comity serve` in an empty folder, and return the process."""

    def start(*arguments, **environment):
        process = subprocess.Popen(
            [sys.executable, "-m", "comity", "serve", "--port", "0", *arguments],
            cwd=tmp_path,
            env=os.environ | {"TMPDIR": str(tmp_path)} | environment,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        stack.enter_context(process)
        stack.callback(kill, process)
        return process

    def kill(process):
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)

    with ExitStack() as stack:
        yield start


@pytest.fixture
def launch(start):
    """Return the process and a client once it listens. `process.start_up` is what it has printed."""

    def launch(*arguments, **environment):
        process = start(*arguments, **environment)
        process.start_up = ""
        while not (line := process.stderr.readline()).startswith("Serving on"):
            assert line, process.start_up
            process.start_up += line
        return process, stack.enter_context(connect(line.split()[-1]))

    with ExitStack() as stack:
        yield launch


@pytest.fixture
def until():
    """Wait for a function to return something true, and return that."""

    def until(condition):
        deadline = time.monotonic() + 60
        while not (found := condition()):
            assert time.monotonic() < deadline
            time.sleep(0.02)
        return found

    return until


@pytest.fixture
def raw():
    """Open a socket to a client's server, send some bytes, and return it."""

    def raw(client, data):
        connection = stack.enter_context(socket.create_connection(("127.0.0.1", client.base_url.port), 60))
        connection.sendall(data)
        return connection

    with ExitStack() as stack:
        yield raw
