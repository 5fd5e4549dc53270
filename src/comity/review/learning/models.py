"""The models that the queue has used or learned, and which of them is in use.

A switch is one row in the database. Every worker of a server watches for it. A model is known by its
source and its checksum, so one whose weights are replaced, as an upgrade may do, gets a new number.
"""

import json
import shutil
import sqlite3
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from comity.model import storage
from comity.model.checksum import checksum
from comity.model.model import DEFAULT_MODE
from comity.review import store
from comity.review.learning import workers

_SECONDS_TO_LOAD = 120
_SECONDS_OF_NEWS = 7 * 86_400
_ACTIVE = "(SELECT model FROM switch ORDER BY number DESC LIMIT 1)"
_LEARNED_KEPT = 3


@dataclass(frozen=True)
class KnownModel:
    number: int
    source: str
    """What `--model` takes to load it."""
    checksum: str | None
    """Of its weights, as in the model's id. Null for one that was learned before checksums were kept."""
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


def start_with(path: Path, model: str) -> None:
    """Note the model that the server was given. A switch lasts until it is given another source."""
    number = register(path, model)
    with store.writing(path) as db:
        before = store.setting(db, "original")
        if number != before:
            store.set_setting(db, "original", number)
            [(active,)] = db.execute(f"SELECT {_ACTIVE}")
            if active == before or _source(db, before) != _source(db, number):
                _switch(db, number, None)


def choose(path: Path, model: str | None) -> tuple[int, str]:
    """Get a database ready for comments. Return the number and source of `model`, or of the one in use."""
    store.prepare(path)
    if model is None or not known(path):
        start_with(path, original(path))
    if model is None:
        return (in_use := active(path)).number, in_use.source
    return register(path, model), model


def register(path: Path, model: str) -> int:
    """Return the number of a bundled mode or a model folder, with the weights that it has now."""
    location, _ = storage.locate(model)
    source = model if location is storage.BUNDLED else str(location.resolve())
    found = {"source": source, "checksum": checksum(storage.read(location))}
    keep(path, model)
    with store.writing(path) as db:
        db.execute("UPDATE model SET checksum = :checksum WHERE source = :source AND checksum IS NULL", found)
        same = "SELECT number FROM model WHERE (source, checksum) = (:source, :checksum)"
        return int(row["number"]) if (row := db.execute(same, found).fetchone()) else _insert(db, **found)


def keep(path: Path, model: str) -> None:
    """If `model` is a learned model's folder, never delete it: someone has chosen it by its path."""
    if path.exists() and (name := _learned_name(path, model)):
        with store.writing(path) as db:
            db.execute("UPDATE model SET pinned = 1 WHERE source = ?", (name,))


def add_learned(path: Path, name: str, creator: str, report: dict[str, Any], base: str) -> int:
    """Record a new model in `folder`. Delete all but the latest few and those that were lately in use."""
    if not known(path):
        start_with(path, DEFAULT_MODE)
    origin = {"base": register(path, base), "checksum": checksum(storage.read(folder(path) / name))}
    with store.writing(path) as db:
        number = _insert(db, source=name, creator=creator, report=json.dumps(report), **origin)
        old = db.execute(
            """SELECT source FROM model WHERE report IS NOT NULL AND NOT pinned
            AND number NOT IN (SELECT number FROM model WHERE report IS NOT NULL ORDER BY number DESC LIMIT ?)
            AND number NOT IN (SELECT model FROM switch ORDER BY number DESC LIMIT 2)
            AND number NOT IN (SELECT model FROM worker)""",
            (_LEARNED_KEPT,),
        ).fetchall()
        db.executemany("DELETE FROM model WHERE source = ?", old)
    for (source,) in old:
        shutil.rmtree(folder(path) / source, ignore_errors=True)
    return number


def known(path: Path) -> list[KnownModel]:
    """Return the model that the server was started with, and then the learned ones, oldest first."""
    with store.reading(path) as db:
        serving = workers.serving(db, path)
        rows = db.execute(
            f"""SELECT *, number = {_ACTIVE} AS active
            FROM model WHERE report IS NOT NULL OR number = ? ORDER BY report IS NOT NULL, number""",
            (store.setting(db, "original"),),
        )
        return [
            KnownModel(
                row["number"],
                row["source"] if row["report"] is None else str(folder(path) / row["source"]),
                row["checksum"],
                store.timestamp(row["created"]),
                row["creator"],
                json.loads(row["report"] or "null"),
                bool(row["active"]),
                serving[row["number"]],
            )
            for row in rows
        ]


def numbered(path: Path, number: int) -> KnownModel:
    """The number that the original had before its weights were replaced still leads to it."""
    with store.reading(path) as db:
        source = _source(db, number)
    models = known(path)
    for model in models:
        if number == model.number or source == model.source:
            return model
    numbers = [model.number for model in models]
    raise store.NotFoundError(f"There is no model {number}. The models are {numbers}.")


def original(path: Path) -> str:
    """Return what the server was last given as `--model`."""
    return next((model.source for model in known(path) if model.report is None), DEFAULT_MODE)


def unlearned(path: Path) -> str:
    """Return the original, or if that was itself learned here, the source of the model that it came from."""
    source = original(path)
    with store.reading(path) as db:
        learned = db.execute("SELECT base FROM model WHERE source = ?", (_learned_name(path, source),))
        return next(filter(None, (_source(db, base) for (base,) in learned)), source)


def active(path: Path) -> KnownModel:
    """Return the model in use, for a database that has been given one by `start_with`."""
    return next(model for model in known(path) if model.active)


def upgrade_notices(db: sqlite3.Connection) -> list[str]:
    """Say that the original's weights changed: for a week, or while a model of the old ones is in use."""
    rows = db.execute(
        f"""SELECT new.*, old.number AS old, (SELECT base FROM model WHERE number = {_ACTIVE}) AS active_base
        FROM model AS new JOIN model AS old ON old.source = new.source AND old.number != new.number
        WHERE new.number = ? ORDER BY old.number IS active_base, old.number""",
        (store.setting(db, "original"),),
    ).fetchall()
    for row in rows[-1:]:
        news = (
            f"The weights of {row['source']} have changed, so it is now model {row['number']}, and its "
            f"figures are kept apart from those of model {row['old']}."
        )
        if row["active_base"] == row["old"]:
            return [
                f"{news} The model in use was learned from the old weights. "
                f"Learn again and switch to the result, or switch to model {row['number']}."
            ]
        if time.time() < row["created"] + _SECONDS_OF_NEWS:
            return [news]
    return []


def switch(path: Path, number: int, administrator: str) -> None:
    """Make a model the one in use. A damaged one is refused."""
    model = numbered(path, number)
    if not model.active:
        storage.read(storage.locate(model.source)[0])
        with store.writing(path) as db:
            _switch(db, model.number, administrator)


def switches(path: Path, limit: int = 10) -> list[Switch]:
    with store.reading(path) as db:
        rows = db.execute(
            "SELECT model, administrator, time FROM switch ORDER BY number DESC LIMIT ?", (limit,)
        )
        return [Switch(model, administrator, store.timestamp(when)) for model, administrator, when in rows]


def wait_for_workers(path: Path) -> int:
    """Wait until every running worker serves the model in use. Return how many still do not, after a time."""
    deadline = time.monotonic() + _SECONDS_TO_LOAD
    while True:
        with store.reading(path) as db:
            serving, [(active,)] = workers.serving(db, path), db.execute(f"SELECT {_ACTIVE}")
        if not (behind := serving.total() - serving[active]) or time.monotonic() > deadline:
            return behind
        time.sleep(0.1)


def _learned_name(path: Path, model: str) -> str | None:
    location = Path(model).resolve()
    return location.name if location.parent == folder(path).resolve() else None


def _source(db: sqlite3.Connection, number: int | None) -> str | None:
    row = db.execute("SELECT source FROM model WHERE number = ?", (number,)).fetchone()
    return None if row is None else str(row["source"])


def _insert(db: sqlite3.Connection, **row: object) -> int:
    row["created"] = time.time()
    return db.execute(f"INSERT INTO model ({', '.join(row)}) VALUES (:{', :'.join(row)})", row).lastrowid or 0


def _switch(db: sqlite3.Connection, model: int, administrator: str | None) -> None:
    query = "INSERT INTO switch (model, administrator, time) VALUES (?, ?, ?)"
    db.execute(query, (model, administrator, time.time()))
