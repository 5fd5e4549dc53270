"""Comity's own routes."""

import math
from typing import Literal

from fastapi import FastAPI, Request, Response
from pydantic import BaseModel, ConfigDict, Field

from comity.server import limits
from comity.server.access import Access
from comity.server.errors import invalid, json_response, too_large
from comity.server.gate import while_caller_waits
from comity.server.protocols.bodies import parse
from comity.server.protocols.comity.uploads import Uploads
from comity.server.protocols.openapi import operation
from comity.server.scoring import Scoring
from comity.text.batch import MAX_TEXT_BYTES


class ScoreRequest(BaseModel):
    """Has either `text` or `texts`."""

    model_config = ConfigDict(
        extra="forbid", json_schema_extra={"examples": [{"text": "You absolute idiot."}]}
    )

    text: str | None = Field(None, description=f"One comment, of up to {MAX_TEXT_BYTES:,} bytes.")
    texts: list[str] | None = Field(None, description=f"Up to {limits.TEXTS:,} comments.")
    explain: bool = Field(
        False, description="Give the `spans` that account for each verdict. This is slower."
    )


class Span(BaseModel):
    start: int = Field(description="In code points of the comment, not bytes or UTF-16 units.")
    end: int = Field(description="In code points, and exclusive.")
    label: str = Field(description="The label that this part accounts for.")
    score: float = Field(description="How strongly it does, from 0 to 1.")


class Verdict(BaseModel):
    flagged: bool = Field(description="Whether any label applies.")
    labels: list[str] = Field(description="The labels that apply.")
    scores: dict[str, float] = Field(description="The calibrated probability of every label.")
    stage: str = Field(description="The stage that answered.")
    action: Literal["allow", "review", "block"] = Field(description="What to do. Only a policy blocks.")
    rule: str | None = Field(
        description="The setting that decided the action, such as `labels.toxic.review`."
    )
    foreign_language: str | None = Field(
        description="A language code if the comment is confidently not English, and so unreliably scored."
    )
    spans: list[Span] | None = Field(None, description="Only with `explain`. Empty unless it is flagged.")


class ScoreResponse(BaseModel):
    results: list[Verdict] = Field(description="One for each comment, in order.")


class ModelResponse(BaseModel):
    thresholds: dict[str, float | None] = Field(
        description="The labels, and the score from which each applies: null if the policy turns it off."
    )
    stages: list[str] = Field(description="The stages that may answer, cheapest first.")


SCHEMAS = (ScoreRequest, ScoreResponse)


def add_routes(app: FastAPI, access: Access, scoring: Scoring) -> None:
    uploads = Uploads()

    @app.post("/v1/score", **operation(ScoreRequest, ScoreResponse))
    async def score(request: Request) -> Response:
        """Judge one comment or many."""
        access.admit(request)
        asked = parse(await request.body(), ScoreRequest)
        work = _verdicts(scoring, _texts(asked), asked.explain)
        can_stop_early = asked.explain or asked.text is None
        return json_response(
            {"results": await (while_caller_waits(request, work) if can_stop_early else work)}
        )

    @app.post("/v1/score-file", response_class=Response, **operation("text/csv", "text/csv"))
    async def score_file(
        request: Request, name: str = "comments", text_column: str | None = None, encoding: str = "utf-8"
    ) -> Response:
        """Send a CSV, TSV, JSON Lines or text file as the body, and get it back as `comity score` writes it.

        The extension of `name` gives the format. The headers `Comity-Rows` and `Comity-Flagged` give counts.
        """
        access.admit(request)
        content = await request.body()
        work = uploads.score(scoring.served.default_detector, content, name, text_column, encoding)
        return await while_caller_waits(request, work)

    @app.get("/v1/model")
    async def model() -> ModelResponse:
        """Describe the model that is being served."""
        detector = scoring.served.default_detector
        thresholds = {label: at if math.isfinite(at) else None for label, at in detector.thresholds.items()}
        return ModelResponse(thresholds=thresholds, stages=list(detector.stages))


async def _verdicts(scoring: Scoring, texts: list[str], explain: bool) -> list[dict[str, object]]:
    detector = scoring.served.default_detector
    verdicts: list[dict[str, object]] = [
        {
            "flagged": result.flagged,
            "labels": result.labels,
            "scores": result.scores,
            "stage": result.stage,
            "action": result.action,
            "rule": result.rule,
            "foreign_language": language,
        }
        for result, language in await scoring.score(detector, texts)
    ]
    if explain:
        flagged = [index for index, verdict in enumerate(verdicts) if verdict["flagged"]]
        spans = dict(
            zip(flagged, await scoring.explain(detector, [texts[index] for index in flagged]), strict=True)
        )
        for index, verdict in enumerate(verdicts):
            verdict["spans"] = spans.get(index, [])
    return verdicts


def _texts(asked: ScoreRequest) -> list[str]:
    if (asked.text is None) == (asked.texts is None):
        raise invalid('Send either "text", with one comment, or "texts", with a list of them.')
    texts = [asked.text] if asked.text is not None else asked.texts or []
    if len(texts) > limits.TEXTS:
        raise too_large("The request", limits.TEXTS, "texts")
    for index, text in enumerate(texts):
        if len(text.encode()) > MAX_TEXT_BYTES:
            raise too_large(f"The comment at index {index}", MAX_TEXT_BYTES)
    return texts
