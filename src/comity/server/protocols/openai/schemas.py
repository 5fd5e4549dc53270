"""OpenAI's moderation messages."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Discriminator, Field, Tag

from comity.server import limits


class InputPart(BaseModel):
    type: str = Field(description="Only `text` is served. An image is refused.")
    text: str | None = None


def _kind_of_input(value: object) -> str | None:
    if isinstance(value, list):
        return "parts" if value and isinstance(value[0], dict) else "list"
    return "string" if isinstance(value, str) else None


class ModerationRequest(BaseModel):
    model_config = ConfigDict(json_schema_extra={"examples": [{"input": "You absolute idiot."}]})

    input: Annotated[
        Annotated[str, Tag("string")]
        | Annotated[list[str], Tag("list")]
        | Annotated[list[InputPart], Tag("parts")],
        Discriminator(
            _kind_of_input,
            custom_error_type="input_type",
            custom_error_message="Input should be a string, a list of strings or a list of text parts",
        ),
        Field(description=f"A text, up to {limits.TEXTS:,} texts, or the text parts of one message."),
    ]
    model: str | None = Field(None, description="Ignored: the server's own model answers.")


class Moderation(BaseModel):
    flagged: bool = Field(description="Whether any category is true.")
    categories: dict[str, bool] = Field(description="All 13. Those that are not detected are always false.")
    category_scores: dict[str, float] = Field(
        description="From 0 to 1, and 0 for those that are not detected."
    )
    category_applied_input_types: dict[str, list[Literal["text"]]]


class ModerationResponse(BaseModel):
    id: str
    model: str
    results: list[Moderation] = Field(description="One for each text, in order. Parts get one together.")


class OpenAIError(BaseModel):
    message: str
    type: str
    param: str | None
    code: str | None


class OpenAIErrorResponse(BaseModel):
    error: OpenAIError


SCHEMAS: tuple[type[BaseModel], ...] = (ModerationRequest, ModerationResponse, OpenAIErrorResponse)
