"""The review routes."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path
from typing import Annotated, Any, TypeVar

from fastapi import APIRouter, Depends, FastAPI, Query, Request, Response

from comity.bridges.platform import is_reserved
from comity.errors import ComityError, InputError
from comity.review import feed, items, labels, overview, queue, search, store
from comity.review.intake.storing import Destinations, Submission
from comity.review.learning import fitting
from comity.server.access import Access
from comity.server.errors import APIError, api_error, json_response
from comity.server.keys import ANYONE, Caller, Role
from comity.server.policies import ServerPolicy
from comity.server.protocols.bodies import parse
from comity.server.protocols.openapi import operation
from comity.server.protocols.review import schemas
from comity.server.protocols.review.submitting import Submitter, refusal
from comity.server.protocols.review.switching import Switcher
from comity.server.scoring import Scoring
from comity.server.settings import Settings

PREFIX = "/v1/review"

Asked = TypeVar("Asked", bound=schemas.SessionRequest)


def add_routes(
    app: FastAPI,
    access: Access,
    scoring: Scoring,
    policy: ServerPolicy,
    settings: Settings,
    shared: Path | None,
    destinations: Destinations,
) -> Submitter:
    """Return the way into the queue, for the bridges. `shared` is the folder that the workers share."""
    path = Path(settings.feedback_db)
    switcher = Switcher(settings, scoring, policy)
    submitter = Submitter(settings, scoring, switcher, shared, destinations)
    routes = APIRouter(prefix=PREFIX, lifespan=submitter.running)

    def needs(role: Role) -> Any:
        async def guard(request: Request) -> AsyncIterator[Caller]:
            caller = access.admit_as(request, role)
            if caller is ANYONE and not settings.allow_no_keys:
                _check_host(request)
            try:
                yield caller
            except ComityError as error:
                raise refusal(error) from None

        return Depends(guard)

    _add_platform_routes(routes, needs(Role.CALLER), path, submitter)
    _add_reading_routes(routes, needs(Role.MODERATOR), path, switcher)
    _add_deciding_routes(routes, needs(Role.MODERATOR), path, scoring)
    _add_label_routes(routes, needs(Role.MODERATOR), needs(Role.ADMIN), path)
    _add_administrator_routes(routes, needs(Role.ADMIN), switcher, submitter)
    app.include_router(routes)
    return submitter


def _add_platform_routes(routes: APIRouter, guard: Any, path: Path, submitter: Submitter) -> None:
    @routes.post("/items", dependencies=[guard], **operation(schemas.NewItems, schemas.Receipts))
    async def send_items(request: Request) -> Response:
        """Judge comments. Queue the flagged ones and a random share of others. A known id adds nothing."""
        comments = [Submission(**dict(each)) for each in parse(await request.body(), schemas.NewItems).items]
        if reserved := next((each.id for each in comments if is_reserved(each.id)), None):
            # A bridge would delete or report whichever message such an id names.
            raise InputError(f"The id {reserved!r} has the form that only a bridge may send.")
        return _private({"items": await submitter.submit(comments)})

    @routes.get("/decisions", dependencies=[guard], **operation(None, schemas.Feed))
    def read_feed(asked: Annotated[schemas.FeedQuery, Query()]) -> Response:
        """Give the decisions after a cursor, in the order in which they were made."""
        decisions = feed.after(path, asked.cursor, min(asked.limit, schemas.LARGEST_PAGE))
        return _private(
            {"decisions": decisions, "cursor": decisions[-1].cursor if decisions else asked.cursor}
        )


def _add_reading_routes(routes: APIRouter, guard: Any, path: Path, switcher: Switcher) -> None:
    @routes.get("/items", dependencies=[guard], **operation(None, schemas.ItemsPage))
    def list_items(asked: Annotated[schemas.ItemsQuery, Query()]) -> Response:
        """List or search comments, without holding any. A list has open ones most urgent first."""
        query = search.Query(
            asked.status, asked.order, asked.queue, asked.id, asked.author, asked.channel, asked.q
        )
        found, cursor = search.page(path, query, asked.cursor, min(asked.limit, schemas.LARGEST_PAGE))
        return _private({"items": found, "cursor": cursor})

    @routes.get("/items/{id:path}", dependencies=[guard], **operation(None, schemas.ItemResponse))
    def get_item(id: str) -> Response:
        """Give one comment, with its decision."""
        return _private(items.get(path, id))

    @routes.get("/waiting", dependencies=[guard], **operation(None, schemas.Waiting))
    def count_waiting() -> Response:
        """Give the size of each queue."""
        with store.reading(path) as db:
            return _private({"waiting": overview.waiting(db)})

    @routes.get("/overview", dependencies=[guard], **operation(None, schemas.OverviewResponse))
    def summarise() -> Response:
        """Give counts, the state of the queues, and the model's precision and recall on these comments."""
        return _private(overview.summarise(path))

    @routes.get("/models", dependencies=[guard], **operation(None, schemas.Models))
    def list_models() -> Response:
        """List the original model and the learned ones, and say which is in use."""
        return _private(switcher.described())


def _add_deciding_routes(routes: APIRouter, guard: Any, path: Path, scoring: Scoring) -> None:
    async def read(request: Request, caller: Caller, schema: type[Asked]) -> tuple[Asked, queue.Moderator]:
        asked = parse(await request.body(), schema)
        seconds = asked.hold_seconds if isinstance(asked, schemas.HoldRequest) else queue.HOLD_SECONDS
        return asked, queue.Moderator(caller.name, asked.session, caller.role is Role.ADMIN, seconds)

    @routes.post("/next", **operation(schemas.NextRequest, schemas.NextResponse))
    async def take_next(request: Request, caller: Caller = guard) -> Response:
        """Give the most urgent comment, and hold it so that no other moderator gets it."""
        asked, who = await read(request, caller, schemas.NextRequest)
        turn = await asyncio.to_thread(queue.take, path, who, asked.queue, unskip=asked.unskip)
        spans = []
        if (item := turn.item) and item.flagged and item.text:
            with suppress(APIError):  # On a busy server, a comment is better shown unmarked than not at all.
                detector = scoring.served.detector.for_channel(item.channel)
                [spans] = await scoring.explain(detector, [item.run_text or item.text])
        return _private(vars(turn) | {"spans": spans, "hold_seconds": who.hold_seconds})

    @routes.post("/items/{id:path}/hold", **operation(schemas.HoldRequest, schemas.Waiting))
    async def hold(request: Request, id: str, caller: Caller = guard) -> Response:
        """Hold a waiting comment, or hold it for longer. With `hold_seconds` of 0, let it go."""
        _, who = await read(request, caller, schemas.HoldRequest)
        return _private({"waiting": await asyncio.to_thread(queue.hold, path, id, who)})

    @routes.post("/items/{id:path}/decision", **operation(schemas.DecisionRequest, schemas.DecisionResponse))
    async def decide(request: Request, id: str, caller: Caller = guard) -> Response:
        """Keep or remove a queued comment. To change a decision, name it in `replaces`."""
        asked, who = await read(request, caller, schemas.DecisionRequest)
        choice = (asked.decision, asked.labels, asked.replaces)
        return _private(await asyncio.to_thread(queue.decide, path, id, who, *choice))

    @routes.post("/items/{id:path}/skip", **operation(schemas.SessionRequest, schemas.ItemResponse))
    async def skip(request: Request, id: str, caller: Caller = guard) -> Response:
        """Leave a comment to other moderators."""
        _, who = await read(request, caller, schemas.SessionRequest)
        return _private(await asyncio.to_thread(queue.skip, path, id, who))

    @routes.post("/items/{id:path}/move", **operation(schemas.MoveRequest, schemas.ItemResponse))
    async def move(request: Request, id: str, caller: Caller = guard) -> Response:
        """Move a waiting comment to the other queue."""
        asked, who = await read(request, caller, schemas.MoveRequest)
        return _private(await asyncio.to_thread(queue.move, path, id, who, asked.queue))

    @routes.post("/items/{id:path}/undo", **operation(schemas.UndoRequest, schemas.ItemResponse))
    async def undo(request: Request, id: str, caller: Caller = guard) -> Response:
        """Withdraw your skip of a comment, or your decision. An administrator may withdraw any decision."""
        asked, who = await read(request, caller, schemas.UndoRequest)
        return _private(await asyncio.to_thread(queue.undo, path, id, who, own=asked.own))


def _add_label_routes(routes: APIRouter, moderator: Any, administrator: Any, path: Path) -> None:
    described = operation(schemas.LabelRequest, schemas.AddedLabels)

    @routes.get("/labels", dependencies=[moderator], **operation(None, schemas.AddedLabels))
    def list_labels() -> Response:
        """List the labels that moderators have added."""
        with store.reading(path) as db:
            return _private({"added_labels": list(labels.added(db))})

    @routes.post("/labels", dependencies=[moderator], **described)
    async def add_label(request: Request) -> Response:
        """Add a label, such as `spam`. Decisions may then have it, and learning adds it to the model."""
        name = parse(await request.body(), schemas.LabelRequest).name
        return _private({"added_labels": await asyncio.to_thread(fitting.add_label, path, name)})

    @routes.post("/labels/remove", dependencies=[administrator], **described)
    async def remove_label(request: Request) -> Response:
        """Stop offering and learning an added label. Decisions keep it."""
        name = parse(await request.body(), schemas.LabelRequest).name
        return _private({"added_labels": await asyncio.to_thread(labels.remove, path, name)})


def _add_administrator_routes(
    routes: APIRouter, guard: Any, switcher: Switcher, submitter: Submitter
) -> None:
    @routes.post("/learn", **operation(None, schemas.LearnResponse))
    async def learn(caller: Caller = guard) -> Response:
        """Adapt the original model to the decisions. The new model is not used until you switch to it."""
        return _private(await switcher.learn(caller.name))

    @routes.post("/switch", **operation(schemas.SwitchRequest, schemas.Models))
    async def switch(request: Request, caller: Caller = guard) -> Response:
        """Use another model, on every route. The reply waits up to two minutes for all workers to load it."""
        asked = parse(await request.body(), schemas.SwitchRequest)
        await asyncio.to_thread(switcher.switch, asked.model, caller.name)
        return _private(await asyncio.to_thread(switcher.described))

    @routes.post("/erase", dependencies=[guard], **operation(schemas.EraseRequest, schemas.Erased))
    async def erase(request: Request) -> Response:
        """Erase an author's name, record and texts."""
        asked = parse(await request.body(), schemas.EraseRequest)
        return _private({"erased": await asyncio.to_thread(submitter.erase_author, asked.author)})


def _private(content: object) -> Response:
    return json_response(content, headers={"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"})


def _check_host(request: Request) -> None:
    """Any site can point its own name at 127.0.0.1, and its pages would then count as this server's own."""
    host = request.headers.get("host", "").lower()
    name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
    with suppress(ValueError):
        if ip_address(name).is_loopback:
            return
    if name != "localhost":
        advice = "With no keys, the review queue answers only at localhost. Set a key, or --allow-no-keys."
        raise api_error(403, "HOST_NOT_ALLOWED", advice)
