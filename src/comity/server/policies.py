"""The policy that a server applies, and following its file as it is edited."""

import asyncio
import tomllib
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from comity.atomic import replacing
from comity.errors import InputError
from comity.policy.file import preset_named
from comity.review import notices
from comity.review.store import StoreError
from comity.server.errors import log
from comity.server.loading import Served, load_served
from comity.server.settings import Settings

NEAR_CERTAIN = 0.9
_BLOCKED_WITH_NO_POLICY = ("threat", "identity_hate")
_POLL_SECONDS = 0.25


class ServerPolicy:
    """Workers keep the last good file in the `shared` folder, for one that starts while it is broken."""

    def __init__(self, settings: Settings, shared: Path | None) -> None:
        self._source, self._act = settings.policy, settings.bridges.act
        path = None if self._source is None or preset_named(self._source) else Path(self._source)
        self._file = None if path is None or path.is_fifo() else path  # A pipe can be read only once.
        self._database = Path(settings.feedback_db) if settings.review else None
        self._copy = shared and shared / "last-good-policy.toml"
        self._last_good: bytes | None = None

    def load(self, model: str) -> Served:
        self.apply(served := load_served(model))
        return served

    def apply(self, served: Served) -> InputError | None:
        """Put a model under the policy. If the last good one had to stand in for it, return why."""
        if self._source is None:
            if self._act:
                served.apply({"labels": {label: {"block": NEAR_CERTAIN} for label in _blockable(served)}})
            return None
        before = self._version()
        try:
            served.apply(self._source)
        except InputError as error:
            if self._copy and self._copy.exists():
                self._last_good = self._copy.read_bytes()
            if self._last_good is None:
                raise
            served.apply(tomllib.loads(self._last_good.decode("utf-8-sig")))
            return error
        self._remember(before)
        return None

    @asynccontextmanager
    async def following(self, served: Callable[[], Served]) -> AsyncIterator[None]:
        """While the block runs, apply each edit of the file to the model that is being served."""
        self._report(None)
        task = asyncio.create_task(self._follow(served))
        try:
            yield
        finally:
            task.cancel()

    async def _follow(self, served: Callable[[], Served]) -> None:
        last_seen, applied, model = self._version(), None, None
        while self._file:
            await asyncio.sleep(_POLL_SECONDS)
            version, previous = self._version(), last_seen
            last_seen = version
            # A file that is still changing may be half written, and half a policy can be a valid one.
            if version == previous and (version != applied or served() is not model):
                edited, applied, model = model is not None and version != applied, version, served()
                await asyncio.to_thread(self._reload, model, edited)

    def _reload(self, served: Served, edited: bool) -> None:
        try:
            error = self.apply(served)
        except InputError as raised:
            error = raised
        problem = None if error is None else f"{error} The last good policy stays in force."
        if problem:
            log.error("%s", problem)
        elif edited:
            log.info("The policy %s has changed, and is in force.", self._source)
        self._report(problem)

    def _report(self, problem: str | None) -> None:
        if self._database:
            with suppress(StoreError):
                notices.put(self._database, "policy", problem)

    def _remember(self, version: tuple[int, ...]) -> None:
        with suppress(OSError):
            if self._file and (content := self._file.read_bytes()) and version == self._version():
                self._last_good = content
                if self._copy:
                    with replacing(self._copy) as file:
                        file.write(content)

    def _version(self) -> tuple[int, ...]:
        """Differs once the file has been written to, replaced or removed."""
        with suppress(OSError):
            if self._file:
                status = self._file.stat()
                return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
        return ()


def blocking_described(settings: Settings, served: Served) -> str:
    """Say what `--act` acts on, for the start of a server."""
    if settings.policy is not None:
        return f"--act is on. The policy {settings.policy} says what is blocked."
    if not (labels := _blockable(served)):
        return "--act is on, but there is no policy, so nothing is blocked."
    return (
        "--act is on and there is no policy, so only near-certain threats and hate are blocked: "
        f"{' or '.join(labels)} from a score of {NEAR_CERTAIN}."
    )


def _blockable(served: Served) -> list[str]:
    return [label for label in _BLOCKED_WITH_NO_POLICY if label in served.detector.labels]
