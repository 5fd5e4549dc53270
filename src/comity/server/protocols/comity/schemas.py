"""The messages of Comity's own API."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from comity.server import limits
from comity.tables.formats import Format
from comity.text.batch import MAX_TEXT_BYTES


class Options(BaseModel):
    """What can be asked for with comments and with a file alike."""

    model_config = ConfigDict(extra="forbid")

    explain: bool = Field(
        False, description="Give the `spans` that account for each verdict. This is slower."
    )
    mask: bool = Field(
        False, description="Give each comment with its rude words starred out. This is slower."
    )
    all_labels: bool | None = Field(
        None, description="Add `sexual` and `self_harm`. The default is the server's `--all-labels`."
    )


class ScoreRequest(Options):
    """Has one of `text`, `texts` and `messages`."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"text": "You absolute idiot."}]})

    text: str | None = Field(None, description=f"One comment, of up to {MAX_TEXT_BYTES:,} bytes.")
    texts: list[str] | None = Field(None, description=f"Up to {limits.TEXTS:,} comments.")
    messages: list[dict[str, Any]] | None = Field(
        None,
        description=f"Up to {limits.TEXTS:,} messages of one chat, in OpenAI's, Anthropic's or ShareGPT's "
        "shape, or with an `author` and a `text`. Each is also read with its author's last few.",
    )


class FileOptions(Options):
    """The query of `/v1/score-file`. Each option means what it does in `comity score`."""

    name: str = Field("comments", description="The file's name, whose extension gives the format.")
    format: Format | None = Field(None, description="Overrides the extension.")
    text_column: str | None = Field(None, description="By default it is found by its name.")
    roles: tuple[str, ...] = Field((), description="In a column of messages, read only these speakers.")
    encoding: str = Field("utf-8", description="Such as cp1252 or utf-16.")
    quotes: bool | None = Field(None, description="False reads quotation marks as ordinary characters.")
    header: bool = Field(True, description="False says that the first row is data.")
    sheet: str | None = Field(None, description="A workbook's sheet, by name or number.")
    skip_bad_rows: bool = Field(False, description="Leave out rows that cannot be read.")
    progress: bool = Field(False, description="Send lines of JSON first: the progress, and then a summary.")
    output_format: Format | None = Field(None, description="By default CSV, unless it is TSV or JSON.")
    keep_dialect: bool = Field(False, description="Write CSV with the input's separator and encoding.")
    flagged_share: bool = Field(False, description="Add a column of the share of each text that is flagged.")
    unmeasured_language: bool = Field(False, description="Add a column that names any unmeasured language.")
    prefix: str = Field("", max_length=100, description="Goes before the name of each new column.")
    only: Literal["flagged", "clean"] | None = Field(None, description="Keep only these rows.")
    key: str | None = Field(None, description="The API key, if it is not in a header.")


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
        description="A language code if the comment is confidently not English."
    )
    unmeasured_language: str | None = Field(
        description="A language code if the model was not measured on that language. Do not trust the scores."
    )
    needs_support: bool | None = Field(
        None, description="Only with the label `self_harm`: whether the writer speaks of harming themselves."
    )
    run: list[int] | None = Field(
        None,
        description="Only for `messages`: the indexes of those that were flagged together, this one last. "
        "Empty if the verdict is on this one alone.",
    )
    run_text: str | None = Field(None, description="Only for `messages`: the run as it was read, or null.")
    unread: list[str] | None = Field(
        None, description="Only for `messages`: the kinds of parts that are not text. No verdict covers them."
    )
    spans: list[Span] | None = Field(None, description="Only with `explain`. Empty unless it is flagged.")
    masked: str | None = Field(None, description="Only with `mask`. Unchanged unless it is flagged.")


class ScoreResponse(BaseModel):
    results: list[Verdict] = Field(description="One for each comment, in order.")


class ModelResponse(BaseModel):
    id: str = Field(
        description="The mode and the checksum of the model. Every reply has it as `Comity-Model`."
    )
    thresholds: dict[str, float | None] = Field(
        description="The labels, and the score from which each applies: null if the policy turns it off."
    )
    stages: list[str] = Field(description="The stages that may answer, cheapest first.")
    languages: list[str] = Field(description="The languages that the model was measured on.")


SCHEMAS: tuple[type[BaseModel], ...] = (ScoreRequest, ScoreResponse)
