"""`POST /v1/moderations`, and errors in OpenAI's envelope."""

import secrets

from fastapi import FastAPI, Request, Response

from comity.results import Result
from comity.server.access import Access
from comity.server.errors import APIError, invalid, json_response
from comity.server.protocols.bodies import check_sizes, parse
from comity.server.protocols.openai import schemas
from comity.server.protocols.openai.categories import CATEGORIES, Categories
from comity.server.protocols.openapi import operation
from comity.server.scoring import Scoring
from comity.server.transport.gate import while_caller_waits

MODERATIONS = "/v1/moderations"
HEADERS = ("X-Request-Id", "Comity-Undetected-Categories", "Comity-Unmeasured-Languages")

_INPUT_TYPES = {category: ["text"] for category in CATEGORIES}
_ERROR_CODES = {"API_KEY_INVALID": "invalid_api_key", "API_KEY_MISSING": "invalid_api_key"}


def add_routes(app: FastAPI, access: Access, scoring: Scoring) -> None:
    described = operation(schemas.ModerationRequest, schemas.ModerationResponse, schemas.OpenAIErrorResponse)

    @app.post(MODERATIONS, **described)
    async def moderate(request: Request) -> Response:
        """Judge texts by OpenAI's categories.

        The header `Comity-Undetected-Categories` names those that are always false, such as `sexual/minors`.
        """
        access.admit(request)
        texts = _texts(parse(await request.body(), schemas.ModerationRequest))
        served = scoring.served
        work = scoring.score(served.detector, texts, identify=None)
        scored = await (while_caller_waits(request, work) if len(texts) > 1 else work)

        name = secrets.token_hex(16)
        headers = {
            "X-Request-Id": f"req_{name}",
            "Comity-Undetected-Categories": ", ".join(served.categories.undetected),
        }
        if unmeasured := {result.unmeasured_language for result, _ in scored if result.unmeasured_language}:
            headers["Comity-Unmeasured-Languages"] = ", ".join(sorted(unmeasured))
        results = [_moderation(served.categories, result) for result, _ in scored]
        return json_response({"id": f"modr-{name}", "model": "comity", "results": results}, headers=headers)


def error_response(error: APIError) -> Response:
    kind = (
        "server_error" if error.code >= 500 else "requests" if error.code == 429 else "invalid_request_error"
    )
    code = _ERROR_CODES.get(error.reason, error.reason.lower())
    body = schemas.OpenAIError(message=str(error), type=kind, param=error.field, code=code)
    return json_response(schemas.OpenAIErrorResponse(error=body), error.code, error.headers)


def _texts(asked: schemas.ModerationRequest) -> list[str]:
    items = [asked.input] if isinstance(asked.input, str) else asked.input
    texts = [item if isinstance(item, str) else _text_of(item) for item in items]
    if items and isinstance(items[0], schemas.InputPart):
        texts = ["\n\n".join(texts)]
    check_sizes(texts)
    return texts


def _text_of(part: schemas.InputPart) -> str:
    if part.type != "text":
        what = "an image" if "image" in part.type else "a part that is not text"
        message = (
            f"Comity reads only text, and the input has {what}. Nothing was judged: send the text alone."
        )
        raise invalid(message, "UNSUPPORTED_INPUT_TYPE", field="input")
    if part.text is None:
        raise invalid("A part of the type 'text' needs a 'text'.", field="input")
    return part.text


def _moderation(categories: Categories, result: Result) -> dict[str, object]:
    verdicts = categories.verdicts(result)
    return {
        "flagged": any(verdicts.values()),
        "categories": verdicts,
        "category_scores": categories.scores(result.scores),
        "category_applied_input_types": _INPUT_TYPES,
    }
