"""Comity's own routes."""

import math
from itertools import compress
from typing import Annotated, Any

from fastapi import FastAPI, Query, Request, Response

from comity.conversations.messages import Message, read_messages
from comity.conversations.runs import Line
from comity.detector import Detector
from comity.errors import InputError
from comity.results import Result
from comity.review.support import needs_support
from comity.server.access import Access
from comity.server.errors import invalid, json_response
from comity.server.protocols.bodies import check_sizes, parse
from comity.server.protocols.comity.schemas import FileOptions, ModelResponse, ScoreRequest, ScoreResponse
from comity.server.protocols.comity.uploads import Uploads
from comity.server.protocols.openapi import operation
from comity.server.scoring import Scoring
from comity.server.settings import Settings
from comity.server.transport.gate import while_caller_waits


def add_routes(app: FastAPI, access: Access, scoring: Scoring, settings: Settings) -> None:
    uploads = Uploads()

    def detector_for(all_labels: bool | None) -> Detector:
        wanted = settings.all_labels if all_labels is None else all_labels
        return scoring.served.detector if wanted else scoring.served.default_detector

    @app.post("/v1/score", **operation(ScoreRequest, ScoreResponse))
    async def score(request: Request) -> Response:
        """Judge one comment, many, or the messages of a chat."""
        access.admit(request)
        if request.scope["query_string"] and (
            misplaced := request.query_params.keys() & ScoreRequest.model_fields
        ):
            raise invalid(f"Send '{min(misplaced)}' in the JSON body, not in the query.")
        asked = parse(await request.body(), ScoreRequest)
        work = _verdicts(scoring, detector_for(asked.all_labels), asked)
        can_stop_early = asked.explain or asked.mask or asked.text is None
        return json_response(
            {"results": await (while_caller_waits(request, work) if can_stop_early else work)}
        )

    @app.post("/v1/score-file", response_class=Response, **operation("text/csv", "text/csv"))
    async def score_file(request: Request, options: Annotated[FileOptions, Query()]) -> Response:
        """Send a file of comments as the body, and get it back as `comity score` writes it.

        The extension of `name` gives the format. The headers `Comity-Rows` and `Comity-Flagged` give counts,
        and `Comity-Text-Column` the column that was scored.
        """
        access.admit(request)
        content = await request.body()
        return await while_caller_waits(
            request, uploads.score(detector_for(options.all_labels), content, options)
        )

    @app.get("/v1/model")
    async def model(all_labels: bool | None = None) -> ModelResponse:
        """Describe the model that is being served."""
        detector = detector_for(all_labels)
        return ModelResponse(
            id=scoring.served.detector.model_id,
            thresholds={
                label: at if math.isfinite(at) else None for label, at in detector.thresholds.items()
            },
            stages=list(detector.stages),
            languages=list(detector.languages),
        )


async def _verdicts(scoring: Scoring, detector: Detector, asked: ScoreRequest) -> list[dict[str, Any]]:
    if sum(given is not None for given in (asked.text, asked.texts, asked.messages)) != 1:
        raise invalid(
            'Send either "text", with one comment, or "texts", with a list of them, or a chat\'s "messages".'
        )
    if asked.messages is None:
        texts = [asked.text] if asked.text is not None else asked.texts or []
        check_sizes(texts)
        verdicts = [
            _verdict(text, *scored)
            for text, scored in zip(texts, await scoring.score(detector, texts), strict=True)
        ]
    else:
        messages = _read(asked.messages)
        texts = [message.text for message in messages]
        check_sizes(texts)
        lines = [Line(index, message.text, message.author, time=0) for index, message in enumerate(messages)]
        verdicts = [
            _verdict(result.run_text or message.text, result, language)
            | {"run": result.run, "run_text": result.run_text, "unread": message.unread}
            for message, (result, language) in zip(
                messages, await scoring.score_lines(detector, lines), strict=True
            )
        ]
    if asked.explain or asked.mask:
        # A message that was flagged only as part of a run has no words at fault of its own.
        at_fault = (verdict["flagged"] and not verdict.get("run") for verdict in verdicts)
        flagged = list(dict.fromkeys(compress(texts, at_fault)))
        if asked.explain:
            spans = dict(zip(flagged, await scoring.explain(detector, flagged), strict=True))
            verdicts = [v | {"spans": spans.get(text, [])} for text, v in zip(texts, verdicts, strict=True)]
        if asked.mask:
            masks = dict(zip(flagged, await scoring.mask(detector, flagged), strict=True))
            verdicts = [
                v | {"masked": masks.get(text, text)} for text, v in zip(texts, verdicts, strict=True)
            ]
    return verdicts


def _read(messages: list[dict[str, Any]]) -> list[Message]:
    try:
        return read_messages(messages)
    except InputError as error:
        raise invalid(str(error), field="messages") from None


def _verdict(text: str, result: Result, language: str | None) -> dict[str, Any]:
    support = {"needs_support": needs_support(text, result)} if "self_harm" in result.labels else {}
    return {
        "flagged": result.flagged,
        "labels": result.labels,
        "scores": result.scores,
        "stage": result.stage,
        "action": result.action,
        "rule": result.rule,
        "foreign_language": language,
        "unmeasured_language": result.unmeasured_language,
        **support,
    }
