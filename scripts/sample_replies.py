"""Record the sample calls and replies that the server's /docs page shows.

    python scripts/sample_replies.py

Run it whenever a route or the weights change.
"""

import json
import tempfile
from pathlib import Path
from typing import Any

from fastapi.testclient import TestClient

from comity.server.app import create_app
from comity.server.loading import load_served
from comity.server.protocols.review.upkeep import upkeep
from comity.server.settings import Settings

OUT = Path(__file__).parents[1] / "src/comity/server/pages/static/samples.json"
RUDE = "You absolute idiot."
COMMENT = {"comment": {"text": RUDE}}
SESSION = {"session": "desk-1"}
CALLS: dict[str, Any] = {
    "GET /healthz": None,
    "GET /v1/model": None,
    "POST /v1/score": {"text": RUDE, "explain": True},
    "POST /v1/score-file": f"id,text\n1,{RUDE}\n2,Thanks for your help.\n",
    "POST /v1/moderations": {"input": RUDE},
    "POST /v1alpha1/comments:analyze": COMMENT | {"requestedAttributes": {"TOXICITY": {}}},
    "POST /v1alpha1/comments:suggestscore": COMMENT
    | {"attributeScores": {"TOXICITY": {"summaryScore": {"value": 1}}}},
    "POST /v1/review/items": {
        "items": [{"id": "17", "text": RUDE, "author": "user-4", "channel": "general"}]
    },
    "GET /v1/review/items": None,
    "POST /v1/review/next": SESSION,
    "POST /v1/review/items/{id}/skip": SESSION,
    "POST /v1/review/items/{id}/undo": SESSION,
    "POST /v1/review/items/{id}/decision": {"decision": "remove"},
    "GET /v1/review/items/{id}": None,
    "GET /v1/review/decisions": None,
    "GET /v1/review/overview": None,
    "POST /v1/review/learn": {},
    "POST /v1/review/switch": {"model": 1},
    "GET /v1/review/models": None,
    "POST /v1/review/erase": {"author": "user-4"},
}


def record(client: Any) -> dict[str, Any]:
    samples = {}
    for route, body in CALLS.items():
        method, path = route.format(id="17").split()
        response = client.request(method, path, **{"content" if isinstance(body, str) else "json": body})
        response.raise_for_status()
        is_json = response.headers["content-type"] == "application/json"
        reply = (
            response.json(parse_float=lambda number: round(float(number), 4)) if is_json else response.text
        )
        samples[route] = {"path": path, "body": body, "reply": reply}
    return samples


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        settings = Settings(review=True, feedback_db=str(Path(folder, "feedback.sqlite")))
        with (
            upkeep(settings),
            TestClient(create_app(settings, load_served("balanced")), "http://localhost") as client,
        ):
            lines = [f"{json.dumps(route)}: {json.dumps(sample)}" for route, sample in record(client).items()]
    OUT.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")
    print(f"Wrote {OUT}")


if __name__ == "__main__":
    main()
