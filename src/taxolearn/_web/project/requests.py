"""What the page may send. The fields are the arguments of `Project`'s methods."""

from typing import Annotated

from pydantic import BaseModel, Field

Key = Annotated[str, Field(pattern=r"^[\w-]{1,64}$")]
Labels = Annotated[list[str], Field(max_length=1000)]


class Window(BaseModel):
    holder: Key


class Next(Window):
    n: Annotated[int, Field(ge=1, le=50)] = 1
    batch: str | None = None


class OnRow(BaseModel):
    id: str
    batch: str


class Decide(OnRow):
    labels: Labels
    stamp: Annotated[str, Field(min_length=1)]
    request: Key
    note: str = ""
    shown: Labels | None = None


class Undo(Window):
    decision: Key


class Skip(OnRow):
    note: str = ""


class Unskip(Window):
    id: str | None = None
    batch: str | None = None


class SendBack(BaseModel):
    coder: str
    batch: str | None = None


class Remove(BaseModel):
    batch: str
    dry_run: bool = False
    drop_decisions: bool = False


class UploadReading(BaseModel):
    upload: Key
    sheet: str | None = None
    header_row: Annotated[int, Field(ge=0)] | None = None
    encoding: str | None = None
    delimiter: str | None = None

    @property
    def options(self) -> dict:
        return self.model_dump(exclude={"upload"}, exclude_none=True)


class Label(UploadReading):
    batch: str | None = None


class ColumnChoice(UploadReading):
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


class Add(ColumnChoice):
    batch: str | None = None
    replace: bool = False
    dry_run: bool = False
    drop_decisions: bool = False
