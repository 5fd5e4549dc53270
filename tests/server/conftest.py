"""Every test talks to a real server on loopback: in a thread, or as the `comity serve` process."""

import os
import signal
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack, contextmanager, suppress

import httpx
import pytest
import uvicorn

import comity
from comity.server.app import create_app
from comity.server.connection import Connection
from comity.server.loading import Served
from comity.server.protocols.perspective import scale
from comity.server.settings import Settings


@pytest.fixture(scope="session")
def served_detector():
    detector = comity.load(threads=1)
    detector.predict(["Compile the kernels now, you fool.", "And not during a request."])
    return detector


@pytest.fixture
def hooked(served_detector):
    """Make a stand-in for the detector that calls `hook` with the texts before it works on them.

    `only` names the one method that does so.
    """

    class Hooked:
        def __init__(self, hook, only=None):
            self._hook, self._only = hook, only

        def __getattr__(self, name):
            real = getattr(served_detector, name)
            if not callable(real) or self._only not in (None, name):
                return real

            def method(texts, *rest, **options):
                self._hook([texts] if isinstance(texts, str) else texts)
                return real(texts, *rest, **options)

            return method

    return Hooked


@contextmanager
def serving(settings, detector):
    served = Served(detector, detector, scale.curves("balanced"))
    config = uvicorn.Config(create_app(settings, served), http=Connection, log_config=None, access_log=False)
    server, listener = uvicorn.Server(config), socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    threading.Thread(target=server.run, args=([listener],), daemon=True).start()
    with connect(f"http://127.0.0.1:{listener.getsockname()[1]}") as client:
        yield client
    server.should_exit = True


def connect(url):
    return httpx.Client(base_url=url, timeout=120, trust_env=False, verify=False)


@pytest.fixture(scope="session")
def client(served_detector, tmp_path_factory):
    """A client of a server with the default settings."""
    feedback_db = tmp_path_factory.mktemp("server") / "feedback.sqlite"
    with serving(Settings(feedback_db=str(feedback_db)), served_detector) as client:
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
def serve(served_detector, feedback_db):
    """Start a server with these settings, and return a client of it."""
    with ExitStack() as stack:
        yield lambda detector=served_detector, **settings: stack.enter_context(
            serving(Settings(feedback_db=str(feedback_db), **settings), detector)
        )


@pytest.fixture
def launch(served_detector, tmp_path):
    """Run `comity serve` in an empty folder, and return the process and a client once it answers."""

    def launch(*arguments, **environment):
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
        url = next(line.split()[-1] for line in process.stderr if line.startswith("Serving on"))
        return process, stack.enter_context(connect(url))

    def kill(process):
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)

    with ExitStack() as stack:
        yield launch


@pytest.fixture
def raw():
    """Open a socket to a client's server, send some bytes, and return it."""

    def raw(client, data):
        connection = stack.enter_context(socket.create_connection(("127.0.0.1", client.base_url.port), 60))
        connection.sendall(data)
        return connection

    with ExitStack() as stack:
        yield raw
