"""Perspective's messages. As in Protocol Buffers' JSON, any field may be absent, null or in snake case."""

from typing import Annotated, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator
from pydantic.alias_generators import to_camel

from comity.server import limits


def _empty_list_as_object(value: object) -> object:
    """PHP writes an empty object as `[]`."""
    return {} if value == [] else value


Languages = Annotated[
    list[str] | None,
    BeforeValidator(lambda value: [value] if isinstance(value, str) else value),
    Field(description="Language codes, which must all be supported. Without them the language is detected."),
]
Identifier = Annotated[str, Field(coerce_numbers_to_str=True)]
ClientToken = Annotated[Identifier | None, Field(description="Repeated in the response, as a string.")]
Ignored = Annotated[Identifier | None, Field(description="Ignored.")]
ScoreType = Annotated[str | None, Field(description="Only PROBABILITY is served.")]
DetectedLanguages = Annotated[
    list[str], Field(description="One code. For an unclear text, the first that was requested, or `en`.")
]
Value = TypeVar("Value")
ByAttribute = Annotated[dict[str, Value] | None, BeforeValidator(_empty_list_as_object)]


class _Message(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, populate_by_name=True, allow_inf_nan=False)

    _from_php = model_validator(mode="before")(_empty_list_as_object)


class TextEntry(_Message):
    text: str | None = Field(
        None, description=f"A comment has up to {limits.COMMENT_BYTES:,} bytes of UTF-8."
    )
    type: str | None = Field(None, description="Only PLAIN_TEXT is served.")


class ArticleAndParentComment(_Message):
    article: TextEntry | None = None
    parent_comment: TextEntry | None = None


class Context(_Message):
    """Has no effect on scores, and is never stored."""

    entries: list[TextEntry] | None = None
    article_and_parent_comment: ArticleAndParentComment | None = None


class AttributeParameters(_Message):
    score_type: ScoreType = None
    score_threshold: float | None = Field(None, description="Scores under this are left out.")


class Score(_Message):
    value: float | None = Field(None, ge=0, le=1, description="From 0 to 1, on Perspective's scale.")
    type: ScoreType = None


class SpanScore(_Message):
    begin: int | None = Field(None, description="In UTF-16 code units.")
    end: int | None = Field(None, description="In UTF-16 code units, and exclusive.")
    score: Score | None = None


class AttributeScores(_Message):
    summary_score: Score | None = None
    span_scores: list[SpanScore] | None = None


class CommentRequest(_Message):
    comment: TextEntry | None = None
    context: Context | None = None
    languages: Languages = None
    client_token: ClientToken = None
    session_id: Ignored = None


class AnalyzeCommentRequest(CommentRequest):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {"comment": {"text": "You absolute idiot."}, "requestedAttributes": {"TOXICITY": {}}}
            ]
        }
    )

    requested_attributes: ByAttribute[AttributeParameters | None] = Field(
        None,
        description="TOXICITY, SEVERE_TOXICITY, PROFANITY, THREAT, INSULT, IDENTITY_ATTACK "
        "or SEXUALLY_EXPLICIT.",
    )
    span_annotations: bool | None = Field(None, description="Score each sentence too.")
    drop_unsupported_attributes: bool | None = Field(
        None, description="For a comment in an unsupported language, give no scores instead of an error."
    )
    do_not_store: bool | None = Field(None, description="Ignored: an analysed comment is never stored.")
    community_id: Ignored = None


class AnalyzeCommentResponse(_Message):
    attribute_scores: dict[str, AttributeScores] | None = Field(None, description="Absent if none is left.")
    languages: list[str]
    detected_languages: DetectedLanguages
    client_token: ClientToken = None


class SuggestCommentScoreRequest(CommentRequest):
    attribute_scores: ByAttribute[AttributeScores] = Field(None, description="The right scores.")
    community_id: Identifier | None = Field(None, description="Stored with the suggestion.")


class SuggestCommentScoreResponse(_Message):
    requested_languages: list[str] | None = None
    detected_languages: DetectedLanguages
    client_token: ClientToken = None


SCHEMAS: tuple[type[BaseModel], ...] = (
    AnalyzeCommentRequest,
    AnalyzeCommentResponse,
    SuggestCommentScoreRequest,
    SuggestCommentScoreResponse,
)
