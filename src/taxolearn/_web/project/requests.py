"""What the page may send. The fields are the arguments of `Project`'s methods."""

from typing import Annotated, Any

from pydantic import BaseModel, Field

Key = Annotated[str, Field(pattern=r"^[\w-]{1,64}$")]
Labels = Annotated[list[str], Field(max_length=1000)]


class Window(BaseModel):
    """A request from one browser window, which holds its own rows."""

    holder: Key


class Next(Window):
    """A request for the next rows to code."""

    n: Annotated[int, Field(ge=1, le=50)] = 1
    batch: str | None = None


class OnRow(BaseModel):
    """A request about one row."""

    id: str
    batch: str


class Decide(OnRow):
    """A request to record a decision. The `request` key makes it safe to send twice."""

    labels: Labels
    stamp: Annotated[str, Field(min_length=1)]
    request: Key
    note: str = ""
    shown: Labels | None = None


class Undo(Window):
    """A request to take back the decision that was sent with the key `decision`."""

    decision: Key


class Skip(OnRow):
    """A request to leave a row to other people."""

    note: str = ""


class Unskip(Window):
    """A request to get a skipped row back, or all of them."""

    id: str | None = None
    batch: str | None = None


class SendBack(BaseModel):
    """A request to queue one coder's unconfirmed rows again."""

    coder: str
    batch: str | None = None


class Remove(BaseModel):
    """A request to remove a batch."""

    batch: str
    dry_run: bool = False
    drop_decisions: bool = False


class UploadReading(BaseModel):
    """An upload's key, with the options for reading it as a table."""

    upload: Key
    sheet: str | None = None
    header_row: Annotated[int, Field(ge=0)] | None = None
    encoding: str | None = None
    delimiter: str | None = None

    @property
    def options(self) -> dict[str, Any]:
        """The fields that were given, but for the key, as keywords for a method of `Project`."""
        return self.model_dump(exclude={"upload"}, exclude_none=True)


class Label(UploadReading):
    """A request to record the labels in an upload."""

    batch: str | None = None


class PreviewUpload(UploadReading):
    """A request to show how an upload would be read, with the roles of its columns."""

    text: list[str] = []
    label: str | None = None
    id: str | None = None
    weight: str | None = None
    opinion: str | None = None
    opinion_confidence: str | None = None
    hide: list[str] = []
    label_sep: str | None = None
    decimal: str | None = None
    unknown_labels: str | None = None


class Add(PreviewUpload):
    """A request to add an upload as a batch."""

    batch: str | None = None
    replace: bool = False
    dry_run: bool = False
    drop_decisions: bool = False
