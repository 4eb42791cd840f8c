"""The exports of labelling and survey tools, nested fields, and code lists in XML."""

import json

import pytest

from taxolearn import Taxonomy, read_examples
from taxolearn._runtime.errors import InputError


def task(text, *choices, **marks):
    results = ([{"type": "choices", "from_name": "kind", "value": {"choices": [x]}}] for x in choices)
    return {
        "id": 1,
        "data": {"body": text},
        "annotations": [{"id": 50, "result": r, **marks} for r in results],
    }


def response(text, *values, **marks):
    return {"fields": {"text": text}, "responses": {"kind": [{"value": x, **marks} for x in values]}}


EXPORTS = {
    "Label Studio": [
        task("rye", "bread"),
        task("oat", "milk", "milk"),
        task("bun", "bread", "milk"),
        task("cab", "bus", was_cancelled=True),
        task("new"),
    ],
    "Argilla": [
        response("rye", "bread"),
        response("oat", "milk"),
        response("bun", "bread", "milk"),
        response("cab", "bus", status="discarded"),
    ],
    "flat Argilla": [
        {"text": "rye", "kind.responses": ["bread"]},
        {"text": "oat", "kind.responses": ["milk"] * 2},
    ],
    "Prodigy": [
        {"text": "rye", "label": "bread", "answer": "accept", "_task_hash": 1},
        {"text": "oat", "accept": ["milk"], "answer": "accept", "_task_hash": 2},
        {"text": "bun", "label": "bus", "answer": "reject", "_task_hash": 3},
    ],
}


@pytest.mark.parametrize("tool", EXPORTS)
def test_only_accepted_labels_are_learned(file, tool):
    examples = read_examples(file("a.json", json.dumps(EXPORTS[tool])))
    assert (list(examples.X.values()), examples.y) == ([["rye", "oat"]], ["bread", "milk"])


def test_a_tools_containers_name_their_fields(file):
    path = file("a.json", json.dumps(EXPORTS["Label Studio"]))
    examples = read_examples(path, text="data", label="annotations")
    assert (examples.X, examples.y) == ({"data.body": ["rye", "oat"]}, ["bread", "milk"])
    path = file("a.csv", 'text,label\nrye,bread\nlatte,"{""choices"": [""bread"", ""milk""]}"')
    assert read_examples(path).y == [["bread"], ["bread", "milk"]]


def test_nested_fields_are_named_by_a_path(file):
    path = file(
        "a.json", json.dumps([{"doc": {"title": "rye"}, "tags": [{"to": {"x": "a"}}, {"to": {"x": "b"}}]}])
    )
    examples = read_examples(path, text="doc.title", label="tags.to.x")
    assert (examples.X, examples.y) == ({"doc.title": ["rye"]}, [["a", "b"]])
    assert read_examples(path, schema=examples.schema, label="tags.1.to.x").y == ["b"]
    with pytest.raises(InputError, match=r"holds objects.*'doc.title'"):
        read_examples(path, text="doc", label="tags.to.x")
    with pytest.raises(InputError, match=r"No column is called 'doc.titel'"):
        read_examples(path, text="doc.titel", label="tags.to.x")


@pytest.mark.parametrize(
    "header",
    [
        'ResponseId,Q1,Q2\nResponse ID,What did you buy?,Kind\n"{""ImportId"":""_recordId""}",{},{}\n',
        "Respondent ID,Q1,Q2\n,Open-Ended Response,Response\n",
    ],
)
def test_a_survey_tools_further_header_rows_are_no_answers(file, header):
    assert read_examples(file("a.csv", f"{header}1,rye,bread\n"), text="Q1", label="Q2").y == ["bread"]


def sdmx(*lists):
    return f'<?xml version="1.0"?><m:Structure xmlns:m="urn:m" xmlns:s="urn:s">{"".join(lists)}</m:Structure>'


FOOD = '<s:Name xml:lang="de">Essen</s:Name><s:Name xml:lang="en">Food</s:Name>'
BREAD = '<s:Code id="B"><s:Name>Bread</s:Name>%s</s:Code>'
CODES = f'<s:Codelist id="CL"><s:Code id="F">{FOOD}</s:Code>{BREAD}</s:Codelist>'


@pytest.mark.parametrize(
    "text",
    [
        sdmx(CODES % '<s:Parent><Ref id="F"/></s:Parent>'),
        sdmx(CODES % "<s:Parent>F</s:Parent>"),
        sdmx(
            '<s:CodeList id="CL"><s:Code value="F"><s:Description>Food</s:Description></s:Code>'
            '<s:Code value="B" parentCode="F"><s:Description>Bread</s:Description></s:Code></s:CodeList>'
        ),
        '<!DOCTYPE ClaML SYSTEM "ClaML.dtd"><ClaML><Class code="F"><SubClass code="B"/>'
        '<Rubric kind="preferred"><Label>Food</Label></Rubric></Class><Class code="B"><SuperClass code="F"/>'
        '<Rubric kind="preferred"><Label>Bread</Label></Rubric></Class></ClaML>',
    ],
)
def test_code_lists(file, text):
    assert Taxonomy.read(file("t.xml", text)) == Taxonomy(
        {"F": [], "B": "F"}, names={"F": "Food", "B": "Bread"}
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (sdmx(CODES % "", CODES.replace("CL", "MORE") % ""), "'CL', 'MORE'.*--taxonomy-sheet"),
        ('<?xml version="1.0"?><shop/>', "<shop>.* is not SKOS, ClaML or an SDMX"),
        ('<!DOCTYPE ClaML [<!ENTITY a "b">]><ClaML/>', "entities"),
        ("<ClaML>\n<Class>", "line 2.*well-formed"),
    ],
)
def test_other_xml_is_refused_for_the_true_cause(file, text, message):
    with pytest.raises(InputError, match=message):
        Taxonomy.read(file("t.xml", text))
