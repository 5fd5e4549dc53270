"""Perspective's two methods. Clients match on the messages of the errors, so those are Perspective's own."""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from comity.review.learning import feedback
from comity.review.store import StoreError
from comity.server import limits
from comity.server.batching import Batcher
from comity.server.errors import APIError, api_error, invalid, log, too_large
from comity.server.loading import Served
from comity.server.protocols.bodies import parse
from comity.server.protocols.perspective import spans
from comity.server.protocols.perspective.schemas import (
    AnalyzeCommentRequest,
    AttributeParameters,
    AttributeScores,
    CommentRequest,
    Score,
    SuggestCommentScoreRequest,
)
from comity.server.scoring import Scored, Scoring
from comity.server.settings import Settings
from comity.text.language import language_of

_COST_OF_A_SUGGESTION = 10_000


class Comments:
    """Each method takes a request's body. `bulk` says that it is a part of a batch."""

    def __init__(self, settings: Settings, scoring: Scoring) -> None:
        self._scoring = scoring
        self._omit_unknown = settings.omit_unknown_attributes
        self._feedback_db = Path(settings.feedback_db)
        self._writer = Batcher(self._store, batch_cost=5_000_000, queue_cost=20_000_000)

    async def analyze(self, body: bytes, bulk: bool = False) -> dict[str, Any]:
        asked = parse(body, AnalyzeCommentRequest)
        text = _text(asked)
        if not asked.requested_attributes:
            raise invalid("Missing requested_attributes", "NO_REQUESTED_ATTRIBUTES")
        served = self._scoring.served
        labels = self._labels_of(served, asked.requested_attributes)
        thresholds = {name: _threshold(asked.requested_attributes[name], name) for name in labels}

        pieces = spans.sentences(text) if asked.span_annotations else [text]
        scored = await self._scoring.score(
            served.detector, [text], pieces if pieces[1:] else (), bulk=bulk, identify=language_of
        )
        whole, language = scored[0]
        if labels and (error := _language_error(asked, served, scored[0], next(iter(labels)))):
            if not asked.drop_unsupported_attributes:
                raise error
            labels = {}

        by_span = list(zip(spans.utf16_spans(pieces), scored[-len(pieces) :], strict=True))
        scores = {}
        for name, label in labels.items():
            curve, threshold = served.curves[label], thresholds[name]
            if (summary := curve(whole.scores[label])) >= threshold:
                span_scores = [
                    {"begin": begin, "end": end, "score": {"value": value, "type": "PROBABILITY"}}
                    for (begin, end), (result, _) in by_span
                    if (value := curve(result.scores[label])) >= threshold
                ]
                scores[name] = {
                    "spanScores": span_scores,
                    "summaryScore": {"value": summary, "type": "PROBABILITY"},
                }
        detected = _detected(asked, language)
        return _present(
            attributeScores=scores or None,
            languages=asked.languages or detected,
            detectedLanguages=detected,
            clientToken=asked.client_token,
        )

    async def suggest_score(self, body: bytes, bulk: bool = False) -> dict[str, Any]:
        asked = parse(body, SuggestCommentScoreRequest)
        text = _text(asked)
        if not asked.attribute_scores:
            raise invalid("Missing attribute_scores")
        served = self._scoring.served
        labels = self._labels_of(served, asked.attribute_scores)
        has_spans = any(given.span_scores for given in asked.attribute_scores.values())
        offsets = spans.code_point_offsets(text) if has_spans else {}
        scores = [
            score
            for name, label in labels.items()
            for score in _suggested(name, label, asked.attribute_scores[name], offsets)
        ]
        [scored] = await self._scoring.score(served.detector, [text], bulk=bulk, identify=language_of)
        _, language = scored
        if labels:
            if error := _language_error(asked, served, scored, next(iter(labels))):
                raise error
            kept = _supported_as(asked.languages[0], served) if asked.languages else language
            suggestion = feedback.Suggestion(text, scores, asked.community_id, asked.client_token, kept)
            await self._writer.run([(suggestion, _COST_OF_A_SUGGESTION + len(body))])
        return _present(
            requestedLanguages=asked.languages or None,
            detectedLanguages=_detected(asked, language),
            clientToken=asked.client_token,
        )

    def _labels_of(self, served: Served, attributes: Collection[str]) -> dict[str, str]:
        if len(attributes) > limits.ATTRIBUTES:
            raise too_large("The request", limits.ATTRIBUTES, "attributes")
        labels = {}
        for name in attributes:
            if label := served.attributes.label_of(name):
                labels[name] = label
            elif not self._omit_unknown:
                raise invalid(f"Unknown requested attribute: {name}")
        return labels

    def _store(self, suggestions: list[feedback.Suggestion]) -> list[None]:
        try:
            feedback.add(self._feedback_db, suggestions)
        except StoreError as error:
            log.error("%s", error)
            raise api_error(507, "NOT_STORED", f"The suggestion was not stored: {error.cause}.") from None
        return [None] * len(suggestions)


def _text(asked: CommentRequest) -> str:
    if asked.comment is None or not asked.comment.text:
        raise invalid("Comment must be non-empty.", "COMMENT_EMPTY")
    if (size := len(asked.comment.text.encode())) > limits.COMMENT_BYTES:
        message = f"Comment text was too many bytes. Value ({size}) exceeded limit ({limits.COMMENT_BYTES})."
        raise invalid(message, "COMMENT_TOO_LONG")
    if asked.comment.type == "HTML":
        raise invalid("Currently, only 'PLAIN_TEXT' comments are supported")
    if asked.comment.type not in (None, "TEXT_TYPE_UNSPECIFIED", "PLAIN_TEXT"):
        raise invalid("Unknown text type")
    if asked.context and asked.context.entries and asked.context.article_and_parent_comment:
        raise invalid(
            "Context can have either entries or article_and_parent_comment, but both fields were populated."
        )
    return asked.comment.text


def _threshold(parameters: AttributeParameters | None, attribute: str) -> float:
    if parameters is None:
        return 0
    _check_score_type(parameters.score_type, attribute)
    return parameters.score_threshold or 0


def _check_score_type(score_type: str | None, attribute: str) -> None:
    if score_type not in (None, "SCORE_TYPE_UNSPECIFIED", "PROBABILITY"):
        raise invalid(f"Requested score type {score_type} is not supported by attribute {attribute}")


def _detected(asked: CommentRequest, language: str | None) -> list[str]:
    return [language] if language else (asked.languages or ["en"])[:1]


def _language_error(asked: CommentRequest, served: Served, scored: Scored, attribute: str) -> APIError | None:
    """The languages that the caller names are checked. Only without any is the detected one."""
    result, language = scored
    if asked.languages:
        unsupported = [code for code in asked.languages if not _supported_as(code, served)]
    else:
        unsupported = [result.unmeasured_language] if result.unmeasured_language else []
    if not unsupported:
        return None
    return invalid(
        f"Attribute {attribute} does not support request languages: {','.join(unsupported)}",
        "LANGUAGE_NOT_SUPPORTED_BY_ATTRIBUTE",
        languageNotSupportedByAttributeError=_present(
            requestedLanguages=asked.languages or None,
            detectedLanguages=_detected(asked, language),
            attribute=attribute,
        ),
    )


def _supported_as(code: str, served: Served) -> str | None:
    """Return the model's most specific language that `code` falls under, such as "pt" for "pt_BR"."""
    subtags = code.replace("_", "-").lower() + "-"
    matches = [known for known in served.detector.languages if subtags.startswith(known.lower() + "-")]
    return max(matches, key=len, default=None)


def _suggested(
    attribute: str, label: str, given: AttributeScores, offsets: dict[int, int]
) -> Iterator[feedback.SuggestedScore]:
    if given.summary_score is None and not given.span_scores:
        raise invalid(f"Attribute {attribute} needs a summary score or span scores.")
    if len(given.span_scores or ()) > spans.MOST_SENTENCES:
        raise too_large(f"Attribute {attribute}", spans.MOST_SENTENCES, "spans")
    if given.summary_score is not None:
        yield feedback.SuggestedScore(label, _value(given.summary_score, attribute))
    for span in given.span_scores or ():
        if span.begin not in offsets or span.end not in offsets or span.begin >= span.end:
            raise invalid(
                f"A span of {attribute} needs a begin and a later end, in UTF-16 units of the text."
            )
        value = _value(span.score, attribute)
        yield feedback.SuggestedScore(label, value, offsets[span.begin], offsets[span.end])


def _value(score: Score | None, attribute: str) -> float:
    if score is None:
        raise invalid(f"A span of {attribute} has no score.")
    _check_score_type(score.type, attribute)
    return score.value or 0.0  # Protocol Buffers leave a zero out.


def _present(**fields: object) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}
