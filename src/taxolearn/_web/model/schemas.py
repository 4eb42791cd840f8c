"""The bodies of requests and responses. Ids in responses are always text."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from taxolearn._model.predictions import MOST_EXAMPLES
from taxolearn._web.limits import MAX_K

Input = Annotated[
    Any,
    Field(
        description="A text, an object with a value for each column, or a list of values in column order.",
        examples=["soybean farm"],
        json_schema_extra={"type": ["string", "object", "array"]},
    ),
]
Nodes = str | int | list[str | int] | None


class _Request(BaseModel):
    # A misspelt option must not be ignored.
    model_config = ConfigDict(extra="forbid", strict=True)


class Options(_Request):
    k: int = Field(5, ge=1, le=MAX_K, description="The most suggestions for a row.")
    precision: float | None = Field(None, gt=0, lt=1, description="Also decide each row, at this precision.")
    within: Nodes = Field(None, description="Keep the answers under these categories.")
    outside: Nodes = Field(None, description="Keep the answers away from these categories.")
    examples: int = Field(0, ge=0, le=MOST_EXAMPLES, description="The most training rows to show for a row.")
    ignore_drift: bool = Field(
        False, description="Decide drifted rows as usual, and keep these out of the test."
    )


class PredictRequest(Options):
    input: Input


class BatchRequest(Options):
    inputs: list[Input]


class ExplainRequest(_Request):
    input: Input


class CategoryBody(BaseModel):
    id: str
    name: str


class Suggestion(CategoryBody):
    confidence: float
    path: list[CategoryBody] = Field(description="From a root down to this category.")


class DecisionBody(Suggestion):
    action: Literal["accept", "parent", "review"]


class ExampleBody(CategoryBody):
    """A training row like the input, with its category."""

    text: str
    similarity: float


class Prediction(BaseModel):
    suggestions: list[Suggestion]
    labels: list[CategoryBody] | None = Field(description="The label set, from a multi-label model.")
    decision: DecisionBody | None = Field(description="Given if the request has a precision.")
    examples: list[ExampleBody] | None = Field(description="Nearest first, if the request asks for some.")
    source: Literal["match", "rule", "model"] = Field(description="Only a published model has the first two.")


class Promised(BaseModel):
    guaranteed: bool = Field(description="Of every answer here. If not, the statement says what is known.")
    statement: str
    drift: list[str] = Field(description="How the rows are unlike those that the model was measured on.")


class _Response(BaseModel):
    model_config = ConfigDict(protected_namespaces=())

    model_id: str = Field(description="Of the model that answered: the start of its file's checksum.")


class PredictResponse(Prediction, _Response):
    promise: Promised | None


class BatchResponse(_Response):
    predictions: list[Prediction]
    promise: Promised | None


class StepBody(BaseModel):
    node: str | None = Field(description="Null for a learned group of labels.")
    name: str
    margin: float
    bias: float
    contributions: dict[str, float] = Field(description="By word. With the bias, they add up to the margin.")


class ExplainResponse(_Response):
    answer: Suggestion
    runner_up: Suggestion | None
    steps: list[StepBody]
    examples: list[ExampleBody] = Field(
        description="Empty unless the model keeps training texts, and the server shows them."
    )


class Branch(CategoryBody):
    n_children: int
    n_labels: int = Field(description="The model's labels at or under it.")


class FoundBranch(Branch):
    path: list[CategoryBody]


class SearchResponse(_Response):
    categories: list[FoundBranch]


class TaxonomyResponse(_Response):
    path: list[CategoryBody]
    n_children: int
    n_labels: int
    children: list[Branch]


class ModelResponse(_Response):
    columns: list[str] = Field(description="Empty for a matrix whose columns have no names.")
    matrix_width: int | None = Field(description="Null unless the model reads a matrix.")
    n_labels: int
    multi_label: bool
    calibrated: bool
    has_examples: bool = Field(description="Whether it keeps training texts, and the server shows them.")
    name: str = Field(description="Of the model file.")
    reload_failed: bool = Field(description="As in /health.")
    checksum: str = Field(description="Of the model file. It changes when another model is swapped in.")


class Health(BaseModel):
    status: Literal["ok"]
    generation: int = Field(description="1 at the start, and one more for each new model swapped in.")
    reload_failed: bool = Field(
        description="The file is now bad or missing, and an earlier model is serving."
    )


class Refusal(BaseModel):
    detail: str
