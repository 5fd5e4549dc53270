"""Keeping one worker on the model that the database names, and learning new ones."""

import asyncio
import json
import sys
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from comity.errors import ComityError
from comity.review import store
from comity.review.learning import models, workers
from comity.review.store import ConflictError
from comity.server.errors import api_error, log
from comity.server.loading import Served
from comity.server.policies import ServerPolicy
from comity.server.protocols.review.upkeep import repeating
from comity.server.scoring import Scoring
from comity.server.settings import Settings

_POLL_SECONDS = 0.5


class Switcher:
    """`current` is the number of the model that this worker serves, and the model."""

    def __init__(self, settings: Settings, scoring: Scoring, policy: ServerPolicy) -> None:
        self._path = Path(settings.feedback_db)
        self._policy = policy
        self._scoring = scoring
        known, checksum = models.known(self._path), scoring.served.detector.model_id.rpartition("-")[2]
        # A worker starts on the original, or on a learned model that was in use.
        loaded = next((model for model in known if model.checksum == checksum), known[0])
        self.current = (loaded.number, scoring.served)
        self._unloadable: int | None = None
        self._loading = threading.Lock()
        self._learning = asyncio.Lock()

    @asynccontextmanager
    async def running(self, app: object) -> AsyncIterator[None]:
        """The app's lifespan. The first request already gets the model that was last switched to."""
        with workers.enlisted(self._path) as self._note:
            self._note(self.current[0])
            self._follow()
            with repeating(self._follow):
                yield

    def switch(self, number: int, administrator: str) -> None:
        """Load a model here first, so that one that cannot be served is refused. Then wait for the others."""
        with self._loading:
            model = models.numbered(self._path, number)
            same = model.number == self.current[0]
            served = self.current[1] if same else self._policy.load(model.source)
            models.switch(self._path, number, administrator)
            self._serve(model.number, served)
        models.wait_for_workers(self._path)

    def described(self) -> dict[str, Any]:
        with store.reading(self._path) as db:
            notices = models.upgrade_notices(db)
        return {
            "models": models.known(self._path),
            "switches": models.switches(self._path),
            "notices": notices,
        }

    async def learn(self, creator: str) -> dict[str, Any]:
        """Learn in another process, which leaves this one's memory and interpreter to the requests."""
        if self._learning.locked():
            raise ConflictError("A model is being learned already. It will be listed when it is ready.")
        async with self._learning:
            command = [sys.executable, "-P", "-m", "comity.review.learning.fitting", str(self._path), creator]
            process = await asyncio.create_subprocess_exec(*command, stdout=asyncio.subprocess.PIPE)
            output, _ = await process.communicate()
        outcome: dict[str, Any] = json.loads(output or '{"error": "The server\'s log says why."}')
        if "error" in outcome:
            raise api_error(500, "NOT_LEARNED", f"Learning failed. {outcome['error']}")
        return outcome

    def _follow(self) -> float:
        with self._loading:
            model = models.active(self._path)
            if model.number == self.current[0]:
                self._unloadable = None
            elif model.number != self._unloadable:
                try:
                    self._serve(model.number, self._policy.load(model.source))
                except ComityError as error:
                    self._unloadable = model.number
                    log.error(
                        "Model %d stays in use, since %d did not load. %s",
                        self.current[0],
                        model.number,
                        error,
                    )
        return _POLL_SECONDS

    def _serve(self, number: int, served: Served) -> None:
        self._scoring.served = served
        self.current = (number, served)
        self._note(number)
