"""The exports of labelling and survey tools, and fields that lie inside others."""

from collections.abc import Iterable, Iterator, Sequence

from taxolearn._data.cells import spelled_collection
from taxolearn._io.table import Row, Table

Record = dict[str, object]

# Cells of the rows that Qualtrics and SurveyMonkey put below the header.
_SURVEY_HEADINGS = {"Response ID", "ResponseID", "Open-Ended Response"}


def labelling_tool(record: Record) -> str | None:
    """Return the name of the labelling tool that exports records like this one, or None."""
    if isinstance(record.get("data"), dict) and isinstance(record.get("annotations"), list):
        return "Label Studio"
    if "answer" in record and ("_task_hash" in record or "_input_hash" in record):
        return "Prodigy"
    is_nested = isinstance(record.get("fields"), dict) and isinstance(record.get("responses"), dict)
    return "Argilla" if is_nested or any(key.endswith(".responses") for key in record) else None


def flatten_record(record: Record, tool: str) -> Record:
    """Flatten a labelling tool's record to a key for each input and each question.

    Only the labels that people accepted and agree on remain.
    """
    if tool == "Prodigy":
        labels = record.get("accept", record.get("label")) if record.get("answer") == "accept" else None
        return record | {"label": labels}
    inputs, answers = ("data", "annotations") if tool == "Label Studio" else ("fields", "responses")
    plain = {key: value for key, value in record.items() if key not in (inputs, answers)}
    if isinstance(fields := record.get(inputs), dict):
        plain |= {f"{inputs}.{key}": value for key, value in fields.items()}
    opinions = _annotations(record) if tool == "Label Studio" else _responses(record)
    return plain | {question: _unanimous(given) for question, given in opinions.items()}


def name_tool_columns(table: Table, tool: str) -> None:
    """Set up a labelling tool's table: give its nested columns short aliases, and skip unlabelled rows.

    A field goes by its own name or its container's. A lone input is "text", and a lone question "label".
    """
    table.form += f" of {tool}"
    table.unlabelled = "skip"
    table.notes.append("Rejected, cancelled and disputed answers count as no label.")
    for containers in (("data", "fields"), ("annotations", "responses")):
        inner = [name for name in table.columns if name.partition(".")[0] in containers and "." in name]
        table.aliases |= {name.partition(".")[2]: name for name in inner}
        if len(inner) == 1:
            table.aliases[inner[0].partition(".")[0]] = inner[0]
            table.aliases.setdefault("text" if "data" in containers else "label", inner[0])
    if len(flattened := [name for name in table.columns if name.endswith(".responses")]) == 1:
        table.aliases["label"] = flattened[0]


def _annotations(task: Record) -> dict[str, list[object]]:
    """Return each annotator's choices in a Label Studio task, by question.

    Cancelled annotations do not count. If some are marked as the ground truth, only those do.
    """
    valid = [each for each in _objects(task.get("annotations")) if not each.get("was_cancelled")]
    opinions: dict[str, list[object]] = {}
    for annotation in [each for each in valid if each.get("ground_truth")] or valid:
        for result in _objects(annotation.get("result")):
            if chosen := _follow_path(result, ["value", "choices"]) or _follow_path(
                result, ["value", "taxonomy"]
            ):
                opinions.setdefault(f"annotations.{result.get('from_name', 'label')}", []).append(chosen)
    return opinions


def _responses(record: Record) -> dict[str, list[object]]:
    """Return the submitted answers in an Argilla record, by question."""
    opinions = {}
    for key, values in record.items():
        if key.endswith(".responses") and isinstance(values, list):
            states = record.get(f"{key}.status") or ["submitted"] * len(values)
            if not isinstance(states, list):
                states = []
            opinions[key] = [
                value for value, state in zip(values, states, strict=False) if state == "submitted"
            ]
    if isinstance(responses := record.get("responses"), dict):
        for question, given in responses.items():
            submitted = (each for each in _objects(given) if each.get("status") in (None, "submitted"))
            opinions[f"responses.{question}"] = [each.get("value") for each in submitted]
    return opinions


def _objects(value: object) -> list[Record]:
    """Return the dicts in a list, or none if the value is no list."""
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _unanimous(opinions: list[object]) -> object:
    """Return the answer that all annotators gave, in whatever order of labels, or None if they differ."""
    distinct = {repr(sorted(map(repr, each)) if isinstance(each, list) else each) for each in opinions}
    return opinions[0] if len(distinct) == 1 else None


def drop_survey_headers(table: Table) -> None:
    """Drop the further header rows of Qualtrics and SurveyMonkey."""

    def is_header(cells: Sequence[object]) -> bool:
        texts = [cell for cell in cells if isinstance(cell, str)]
        return len(cells) > 1 and any(
            x in _SURVEY_HEADINGS or x.startswith(('{"ImportId"', "{'ImportId'")) for x in texts
        )

    first = table.peek(2)
    count = max((number for number, (_, cells) in enumerate(first, 1) if is_header(cells)), default=0)
    for _ in range(count):
        next(table.rows)
    if count:
        table.form += f", a survey tool's header of {count + 1} rows"


def add_inner_fields(table: Table, names: Iterable[str]) -> None:
    """Add a column for each name like "meta.title", which leads into the objects of a column."""
    candidates = {}
    for name in names:
        starts = [at for at, column in enumerate(table.columns) if name.startswith(f"{column}.")]
        if starts and not table.matches(name):
            candidates[name] = starts[-1], name.removeprefix(f"{table.columns[starts[-1]]}.").split(".")
    if not candidates:
        return
    sample = table.peek(1000)

    def leads_somewhere(at: int, keys: list[str]) -> bool:
        return any(_follow_path(cells[at], keys) not in (None, []) for _, cells in sample)

    # A path that leads nowhere is a wrong name, and is left for `Table.find` to refuse.
    paths = {name: path for name, path in candidates.items() if leads_somewhere(*path)}

    def widened(rows: Iterable[Row]) -> Iterator[Row]:
        for line, cells in rows:
            yield line, cells + [_follow_path(cells[at], keys) for at, keys in paths.values()]

    table.columns, table.rows = [*table.columns, *paths], widened(table.rows)


def _follow_path(value: object, keys: Sequence[str]) -> object:
    """Return what a path of keys leads to in a nested value, or None.

    In a list, a number picks an item, and any other key is looked up in each item.
    """
    for at, key in enumerate(keys):
        if isinstance(value, str):
            value = spelled_collection(value)
        if isinstance(value, list) and not key.isdecimal():
            found: list[object] = []
            for item in _objects(value):
                inner = _follow_path(item, keys[at:])
                if isinstance(inner, list):
                    found += inner
                elif inner is not None:
                    found.append(inner)
            return found
        if isinstance(value, list):
            value = value[int(key)] if int(key) < len(value) else None
        else:
            value = value.get(key) if isinstance(value, dict) else None
    return value
