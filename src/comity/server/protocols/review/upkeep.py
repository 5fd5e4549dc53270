"""What a server does once, however many workers it has: migrating, expiring texts and calling the webhook."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from comity.errors import ComityError
from comity.review import retention, store
from comity.review.learning import models, workers
from comity.review.webhook import Webhook
from comity.server.errors import log
from comity.server.keys import Role, read_named_key
from comity.server.settings import Settings

_LONGEST_EXPIRY_SECONDS = 3_600.0
_WEBHOOK_SECONDS = 0.5
_LONGEST_RETRY_SECONDS = 300.0
_SECONDS_AFTER_A_FAULT = 5.0


def prepare(settings: Settings) -> None:
    """Get the database ready for workers."""
    path = Path(settings.feedback_db)
    store.prepare(path)
    models.start_with(path, settings.model)
    workers.forget_dead(path)
    if webhook := _webhook(settings):
        webhook.start()
    _announce(settings, path)


@contextmanager
def running(settings: Settings) -> Iterator[None]:
    """Look after the database while the block runs."""
    path = Path(settings.feedback_db)
    with ExitStack() as stack:
        stack.enter_context(store.kept_open(path))
        if (days := settings.review_expire_days) is not None:
            stack.enter_context(repeating(lambda: _expire(path, days)))
        if webhook := _webhook(settings):
            stack.enter_context(repeating(_Deliverer(webhook)))
        yield


@contextmanager
def repeating(step: Callable[[], float]) -> Iterator[None]:
    """Call `step` in a thread, again and again, while the block runs. It returns the seconds to wait."""
    stopped = threading.Event()

    def repeat() -> None:
        pause = 0.0
        while not stopped.wait(pause):
            try:
                pause = step()
            except ComityError as error:
                log.error("%s", error)
                pause = _SECONDS_AFTER_A_FAULT

    threading.Thread(target=repeat, daemon=True).start()
    try:
        yield
    finally:
        stopped.set()


class _Deliverer:
    """Retries after 1, 2, 4... seconds, and never gives up."""

    def __init__(self, webhook: Webhook) -> None:
        self._webhook = webhook
        self._retry = _WEBHOOK_SECONDS

    def __call__(self) -> float:
        delivery = self._webhook.send_next()
        if delivery.error is None:
            self._retry = _WEBHOOK_SECONDS
            return 0 if delivery.pending else _WEBHOOK_SECONDS
        self._retry = min(2 * self._retry, _LONGEST_RETRY_SECONDS)
        log.warning("The webhook failed: %s. The next try is in %d s.", delivery.error, self._retry)
        return self._retry


def _webhook(settings: Settings) -> Webhook | None:
    url, secret = settings.webhook, settings.webhook_secret
    return Webhook(Path(settings.feedback_db), url, secret) if url and secret else None


def _expire(path: Path, days: float) -> float:
    """Expiry rewrites the file, so it runs only a hundred times in a text's life, or once an hour."""
    retention.expire(path, days)
    return min(_LONGEST_EXPIRY_SECONDS, max(1, days * 86_400 / 100))


def _announce(settings: Settings, path: Path) -> None:
    lines = [f"The review page is at /review. Queued comments are stored in {path}."]
    if (model := models.active(path)).report is not None:
        lines.append(f"The learned model {model.number} is in use. `comity review models` lists the others.")
    with store.reading(path) as db:
        lines += models.upgrade_notices(db)
    roles = [read_named_key(entry)[1].role for entry in settings.named_keys]
    if settings.keys and max(roles, default=Role.CALLER) is Role.CALLER:
        lines.append("Warning: no key can read the queue. Add one with --named-key NAME:admin:KEY.")
    elif not settings.keys:
        lines.append("There are no keys, so whoever can reach the server can read the queue and decide.")
    print(*lines, sep="\n", file=sys.stderr, flush=True)
