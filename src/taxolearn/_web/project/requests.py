"""What the page may send. The fields are the arguments of `Project`'s methods."""

from typing import Annotated

from pydantic import BaseModel, Field

Key = Annotated[str, Field(pattern=r"^[\w-]{1,64}$")]
Labels = Annotated[list[str], Field(max_length=1000)]


class Next(BaseModel):
    by: str
    holder: Key
    n: Annotated[int, Field(ge=1, le=50)] = 1
    batch: str | None = None


class Decide(BaseModel):
    id: str
    labels: Labels
    by: str
    note: str = ""
    shown: Labels | None = None
    request: Key | None = None
    taxonomy: int | None = None


class Undo(BaseModel):
    decision: Key
    by: str
    holder: Key


class Skip(BaseModel):
    id: str
    by: str


class Unskip(BaseModel):
    id: str | None = None
    by: str
    holder: Key


class Reading(BaseModel):
    upload: Key
    text: list[str] = []
    label: str | None = None
    id: str | None = None
    sheet: str | None = None
    header_row: Annotated[int, Field(ge=0)] | None = None
    encoding: str | None = None
    delimiter: str | None = None

    @property
    def options(self) -> dict:
        return self.model_dump(exclude={"upload", "batch"}, exclude_none=True)


class Add(Reading):
    batch: str = ""
