"""Comity's own API, which gives calibrated probabilities."""

from fastapi import FastAPI, Request, Response
from pydantic import BaseModel, ConfigDict, Field

from comity.server import limits
from comity.server.access import Access
from comity.server.bodies import parse
from comity.server.gate import while_caller_waits
from comity.server.openapi import operation
from comity.server.refusals import invalid, json_response, too_large
from comity.server.scoring import Scoring
from comity.server.uploads import Uploads
from comity.text.batch import MAX_TEXT_BYTES


class ScoreRequest(BaseModel):
    """Has either `text` or `texts`."""

    model_config = ConfigDict(
        extra="forbid", json_schema_extra={"examples": [{"text": "You absolute idiot."}]}
    )

    text: str | None = Field(None, description=f"One comment, of up to {MAX_TEXT_BYTES:,} bytes.")
    texts: list[str] | None = Field(None, description=f"Up to {limits.TEXTS:,} comments.")


class Verdict(BaseModel):
    flagged: bool = Field(description="Whether any label reached its threshold.")
    labels: list[str] = Field(description="The labels that reached their thresholds.")
    scores: dict[str, float] = Field(description="The calibrated probability of every label.")
    stage: str = Field(description="The stage that answered.")
    foreign_language: str | None = Field(
        description="A language code if the comment is confidently not English, and so unreliably scored."
    )


class ScoreResponse(BaseModel):
    results: list[Verdict] = Field(description="One for each comment, in order.")


class ModelResponse(BaseModel):
    thresholds: dict[str, float] = Field(description="The labels, and the score from which each applies.")
    stages: list[str] = Field(description="The stages that may answer, cheapest first.")


SCHEMAS = (ScoreRequest, ScoreResponse)


def add_routes(app: FastAPI, access: Access, scoring: Scoring) -> None:
    detector = scoring.detector
    uploads = Uploads(detector)

    @app.post("/v1/score", **operation(ScoreRequest, ScoreResponse))
    async def score(request: Request) -> Response:
        """Judge one comment or many."""
        access.admit(request)
        asked = parse(await request.body(), ScoreRequest)
        work = scoring.score(_texts(asked))
        scored = await (work if asked.texts is None else while_caller_waits(request, work))
        results = [
            {
                "flagged": result.flagged,
                "labels": result.labels,
                "scores": result.scores,
                "stage": result.stage,
                "foreign_language": language,
            }
            for result, language in scored
        ]
        return json_response({"results": results})

    @app.post("/v1/score-file", response_class=Response, **operation("text/csv", "text/csv"))
    async def score_file(
        request: Request, name: str = "comments", text_column: str | None = None, encoding: str = "utf-8"
    ) -> Response:
        """Send a CSV, TSV, JSON Lines or text file as the body, and get it back as `comity score` writes it.

        The extension of `name` gives the format. The headers `Comity-Rows` and `Comity-Flagged` give counts.
        """
        access.admit(request)
        content = await request.body()
        return await while_caller_waits(request, uploads.score(content, name, text_column, encoding))

    @app.get("/v1/model")
    async def model() -> ModelResponse:
        """Describe the model that is being served."""
        return ModelResponse(thresholds=detector.thresholds, stages=list(detector.stages))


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
