"""The review routes."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlsplit

from fastapi import APIRouter, Depends, FastAPI, Query, Request, Response

from comity.errors import ComityError
from comity.review import feed, items, overview, queue, retention
from comity.review.store import ConflictError, NotFoundError, StoreError
from comity.server.access import Access
from comity.server.batching import Batcher
from comity.server.errors import APIError, api_error, invalid, json_response, log
from comity.server.keys import ANYONE, Caller, Role
from comity.server.protocols.bodies import check_sizes, parse
from comity.server.protocols.openapi import operation
from comity.server.protocols.review import schemas
from comity.server.protocols.review.switching import Switcher
from comity.server.scoring import Scoring
from comity.server.settings import Settings
from comity.text.language import language_of

PREFIX = "/v1/review"
_COST_OF_A_ROW = 1_000


def add_routes(app: FastAPI, access: Access, scoring: Scoring, settings: Settings) -> None:
    path = Path(settings.feedback_db)
    switcher = Switcher(settings, scoring)
    routes = APIRouter(prefix=PREFIX, lifespan=switcher.running)

    def needs(role: Role) -> Any:
        async def guard(request: Request) -> AsyncIterator[Caller]:
            caller = access.admit_as(request, role)
            if caller is ANYONE and not settings.allow_no_keys:
                _check_host(request, settings.public_url)
            try:
                yield caller
            except ComityError as error:
                raise _refusal(error) from None

        return Depends(guard)

    _add_platform_routes(routes, needs(Role.CALLER), path, switcher, scoring, settings.review_sample)
    _add_moderator_routes(routes, needs(Role.MODERATOR), path, switcher, scoring)
    _add_administrator_routes(routes, needs(Role.ADMIN), path, switcher)
    app.include_router(routes)


def _add_platform_routes(
    routes: APIRouter, guard: Any, path: Path, switcher: Switcher, scoring: Scoring, sample: float
) -> None:
    def store(requests: list[list[items.Judged]]) -> list[list[items.Receipt]]:
        """Requests that arrive together share one commit."""
        try:
            receipts = iter(items.add(path, [each for request in requests for each in request], sample))
        except StoreError as error:
            raise _refusal(error) from None
        return [[next(receipts) for _ in request] for request in requests]

    writer = Batcher(store, batch_cost=8_000_000, queue_cost=64_000_000)

    @routes.post("/items", dependencies=[guard], **operation(schemas.NewItems, schemas.Receipts))
    async def send_items(request: Request) -> Response:
        """Judge comments. Queue the flagged ones and a random share of others. A known id adds nothing."""
        body = await request.body()
        comments = [items.Submission(**dict(each)) for each in parse(body, schemas.NewItems).items]
        texts = [comment.text for comment in comments]
        check_sizes(texts)
        model, served = switcher.current
        scored = await scoring.score(served.detector, texts, identify=language_of)
        judged = [items.Judged(each, *verdict, model) for each, verdict in zip(comments, scored, strict=True)]
        [receipts] = await writer.run([(judged, len(body) + _COST_OF_A_ROW * len(judged))])
        return _private({"items": receipts})

    @routes.get("/decisions", dependencies=[guard], **operation(None, schemas.Feed))
    def read_feed(asked: Annotated[schemas.FeedQuery, Query()]) -> Response:
        """Give the decisions after a cursor, in the order in which they were made."""
        decisions = feed.after(path, asked.cursor, min(asked.limit, schemas.LARGEST_PAGE))
        return _private(
            {"decisions": decisions, "cursor": decisions[-1].cursor if decisions else asked.cursor}
        )


def _add_moderator_routes(
    routes: APIRouter, guard: Any, path: Path, switcher: Switcher, scoring: Scoring
) -> None:
    def moderator(caller: Caller, asked: schemas.SessionRequest) -> queue.Moderator:
        return queue.Moderator(caller.name, asked.session, caller.role is Role.ADMIN)

    @routes.get("/items", dependencies=[guard], **operation(None, schemas.ItemsPage))
    def list_items(asked: Annotated[schemas.ItemsQuery, Query()]) -> Response:
        """List comments, without holding any: open ones most urgent first, and others as they came."""
        found, cursor = items.page(path, asked.status, asked.cursor, min(asked.limit, schemas.LARGEST_PAGE))
        return _private({"items": found, "cursor": cursor})

    @routes.get("/items/{id:path}", dependencies=[guard], **operation(None, schemas.ItemResponse))
    def get_item(id: str) -> Response:
        """Give one comment, with its decision."""
        return _private(items.get(path, id))

    @routes.post("/next", **operation(schemas.NextRequest, schemas.NextResponse))
    async def take_next(request: Request, caller: Caller = guard) -> Response:
        """Give the most urgent comment, and hold it so that no other moderator gets it."""
        asked = parse(await request.body(), schemas.NextRequest)
        turn = await asyncio.to_thread(
            queue.take, path, moderator(caller, asked), asked.queue, unskip=asked.unskip
        )
        spans = []
        if turn.item and turn.item.flagged and turn.item.text:
            with suppress(APIError):  # On a busy server, a comment is better shown unmarked than not at all.
                [spans] = await scoring.explain(scoring.served.detector, [turn.item.text])
        return _private(vars(turn) | {"spans": spans, "hold_seconds": queue.HOLD_SECONDS})

    @routes.post("/items/{id:path}/decision", **operation(schemas.DecisionRequest, schemas.DecisionResponse))
    async def decide(request: Request, id: str, caller: Caller = guard) -> Response:
        """Keep or remove a queued comment. To change a decision, undo it first."""
        asked = parse(await request.body(), schemas.DecisionRequest)
        who = moderator(caller, asked)
        return _private(await asyncio.to_thread(queue.decide, path, id, who, asked.decision, asked.labels))

    @routes.post("/items/{id:path}/skip", **operation(schemas.SessionRequest, schemas.ItemResponse))
    async def skip(request: Request, id: str, caller: Caller = guard) -> Response:
        """Leave a comment to other moderators."""
        who = moderator(caller, parse(await request.body(), schemas.SessionRequest))
        return _private(await asyncio.to_thread(queue.skip, path, id, who))

    @routes.post("/items/{id:path}/undo", **operation(schemas.SessionRequest, schemas.ItemResponse))
    async def undo(request: Request, id: str, caller: Caller = guard) -> Response:
        """Withdraw your decision on a comment, or your skip. An administrator may withdraw any decision."""
        who = moderator(caller, parse(await request.body(), schemas.SessionRequest))
        return _private(await asyncio.to_thread(queue.undo, path, id, who))

    @routes.get("/overview", dependencies=[guard], **operation(None, schemas.OverviewResponse))
    def summarise() -> Response:
        """Give counts, the state of the queues, and the model's precision and recall on these comments."""
        return _private(overview.summarise(path))

    @routes.get("/models", dependencies=[guard], **operation(None, schemas.Models))
    def list_models() -> Response:
        """List the original model and the learned ones, and say which is in use."""
        return _private(switcher.described())


def _add_administrator_routes(routes: APIRouter, guard: Any, path: Path, switcher: Switcher) -> None:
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
        return _private({"erased": await asyncio.to_thread(retention.erase_author, path, asked.author)})


def _private(content: object) -> Response:
    return json_response(content, headers={"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"})


def _check_host(request: Request, public_url: str | None) -> None:
    """Any site can point its own name at 127.0.0.1, and its pages would then count as this server's own."""
    host = request.headers.get("host", "").lower()
    name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
    with suppress(ValueError):
        if ip_address(name).is_loopback:
            return
    if name not in ("localhost", urlsplit(public_url or "").hostname):
        advice = "With no keys, the review queue answers only at localhost and at the host of --public-url."
        raise api_error(403, "HOST_NOT_ALLOWED", advice)


def _refusal(error: ComityError) -> APIError:
    if isinstance(error, StoreError):
        log.error("%s", error)
        return api_error(507, "NOT_STORED", f"The review database cannot be used: {error.cause}.")
    if isinstance(error, NotFoundError):
        return api_error(404, "NOT_FOUND", str(error))
    return api_error(409, "CONFLICT", str(error)) if isinstance(error, ConflictError) else invalid(str(error))
