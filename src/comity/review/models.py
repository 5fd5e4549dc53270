"""The models that the queue has used or learned, and which of them is in use.

A switch is one row in the database. Every worker of a server watches for it, and notes what it serves.
"""

import json
import shutil
import sqlite3
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from comity.model import storage
from comity.model.model import DEFAULT_MODE
from comity.review import store

WORKER_SECONDS = 120
"""A worker that has not been heard of for this long has stopped."""
_LEARNED_KEPT = 3


@dataclass(frozen=True)
class KnownModel:
    number: int
    source: str
    """What `--model` takes to load it."""
    created: str
    creator: str | None
    report: dict[str, Any] | None
    """What learning found. Null for the model that the server was started with."""
    active: bool
    workers: int
    """How many of the server's workers are serving it now."""


@dataclass(frozen=True)
class Switch:
    model: int
    administrator: str | None
    """Null where the server was started with another model."""
    time: str


def folder(path: Path) -> Path:
    """Where the learned models of a database lie."""
    return path.resolve().with_name(f"{path.stem}-models")


def start_with(path: Path, model: str | None) -> None:
    """Note the model that the server was given. A switch lasts until it is given another.

    With None, only a database that has no model yet is changed, and gets the default.
    """
    with store.writing(path) as db:
        before = store.setting(db, "original")
        number = before if model is None and before else _register(db, model or DEFAULT_MODE)
        if number != before:
            store.set_setting(db, "original", number)
            _switch(db, number, None)


def choose(path: Path, model: str | None) -> tuple[int, str]:
    """Get a database ready for comments. Return the number and source of `model`, or of the one in use."""
    store.prepare(path)
    start_with(path, None)
    if model is None:
        return (in_use := active(path)).number, in_use.source
    with store.writing(path) as db:
        return _register(db, model), model


def _register(db: sqlite3.Connection, model: str) -> int:
    """Return the number of a bundled mode or a model folder."""
    location, _ = storage.locate(model)
    source = model if location is storage.BUNDLED else str(location.resolve())
    if row := db.execute("SELECT number FROM model WHERE source = ?", (source,)).fetchone():
        return int(row["number"])
    return _insert(db, source, None, None)


def add_learned(path: Path, name: str, creator: str, report: dict[str, Any]) -> int:
    """Record a new model in `folder`. Delete all but the latest few and the last two that were in use."""
    start_with(path, None)
    with store.writing(path) as db:
        number = _insert(db, name, creator, json.dumps(report))
        old = db.execute(
            """SELECT source FROM model WHERE report IS NOT NULL
            AND number NOT IN (SELECT number FROM model WHERE report IS NOT NULL ORDER BY number DESC LIMIT ?)
            AND number NOT IN (SELECT model FROM switch ORDER BY number DESC LIMIT 2)""",
            (_LEARNED_KEPT,),
        ).fetchall()
        db.executemany("DELETE FROM model WHERE source = ?", old)
    for (source,) in old:
        shutil.rmtree(folder(path) / source, ignore_errors=True)
    return number


def known(path: Path) -> list[KnownModel]:
    """Return the model that the server was started with, and then the learned ones, oldest first."""
    with store.reading(path) as db:
        rows = db.execute(
            """SELECT *,
                number = (SELECT model FROM switch ORDER BY number DESC LIMIT 1) AS active,
                (SELECT count(*) FROM worker WHERE worker.model = number AND seen > ?) AS workers
            FROM model WHERE report IS NOT NULL OR number = ? ORDER BY report IS NOT NULL, number""",
            (time.time() - WORKER_SECONDS, store.setting(db, "original")),
        )
        return [
            KnownModel(
                row["number"],
                row["source"] if row["report"] is None else str(folder(path) / row["source"]),
                store.timestamp(row["created"]),
                row["creator"],
                json.loads(row["report"] or "null"),
                bool(row["active"]),
                row["workers"],
            )
            for row in rows
        ]


def numbered(path: Path, number: int) -> KnownModel:
    models = {model.number: model for model in known(path)}
    if number not in models:
        raise store.NotFoundError(f"There is no model {number}. The models are {list(models)}.")
    return models[number]


def original(path: Path) -> str:
    """Return what the server was last given as `--model`."""
    return next((model.source for model in known(path) if model.report is None), DEFAULT_MODE)


def active(path: Path) -> KnownModel:
    """Return the model in use, for a database that has been given one by `start_with`."""
    return next(model for model in known(path) if model.active)


def switch(path: Path, number: int, administrator: str) -> None:
    """Make a model the one in use. A damaged one is refused."""
    model = numbered(path, number)
    if not model.active:
        storage.read(storage.locate(model.source)[0])
        with store.writing(path) as db:
            _switch(db, number, administrator)


def switches(path: Path, limit: int = 10) -> list[Switch]:
    with store.reading(path) as db:
        rows = db.execute(
            "SELECT model, administrator, time FROM switch ORDER BY number DESC LIMIT ?", (limit,)
        )
        return [Switch(model, administrator, store.timestamp(when)) for model, administrator, when in rows]


def wait_for_workers(path: Path) -> int:
    """Wait until every running worker serves the model in use. Return how many still do not, after a time."""
    deadline = time.monotonic() + WORKER_SECONDS
    while (behind := sum(m.workers for m in known(path) if not m.active)) and time.monotonic() < deadline:
        time.sleep(0.1)
    return behind


def note_worker(path: Path, worker: str, model: int) -> None:
    with store.writing(path) as db:
        db.execute("REPLACE INTO worker VALUES (?, ?, ?)", (worker, model, time.time()))


def forget_workers(path: Path, worker: str | None = None) -> None:
    """Forget one worker, or all."""
    with store.writing(path) as db:
        db.execute("DELETE FROM worker WHERE id = coalesce(?, id)", (worker,))


def _insert(db: sqlite3.Connection, source: str, creator: str | None, report: str | None) -> int:
    query = "INSERT INTO model (source, created, creator, report) VALUES (?, ?, ?, ?)"
    return db.execute(query, (source, time.time(), creator, report)).lastrowid or 0


def _switch(db: sqlite3.Connection, model: int, administrator: str | None) -> None:
    query = "INSERT INTO switch (model, administrator, time) VALUES (?, ?, ?)"
    db.execute(query, (model, administrator, time.time()))
