"""Classifications in XML, as tables: SDMX code lists (2.0 to 3.0) and ClaML."""

import re
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from taxolearn._io.source import Source
from taxolearn._io.table import Table
from taxolearn._runtime.errors import listing

_LANGUAGE = "{http://www.w3.org/XML/1998/namespace}lang"
_COLUMNS = ["id", "parent", "name", "description", "synonyms"]


def is_plain_xml(source: Source) -> bool:
    """Tell whether a file is XML other than RDF."""
    start = source.sample.lstrip()
    return (
        bool(re.match(r"<(\?xml|!DOCTYPE|ClaML|[\w:]+\s+xmlns)", start)) and "22-rdf-syntax-ns" not in start
    )


def read_code_list(source: Source, language: str | None) -> Table:
    """Read ClaML or an SDMX code list as a table of ids, parents, names, descriptions and synonyms."""
    if "<!ENTITY" in (text := source.text()):
        raise source.error("Its XML declares entities. Expand them.")
    try:
        root = ElementTree.fromstring(text.lstrip())
    except ElementTree.ParseError as error:
        raise source.error(f"It is not well-formed XML ({error}). Correct it.", error.position[0]) from error
    table = Table(source.name, "ClaML", _COLUMNS, iter(()), "entry", named_by_format=True)
    if root.tag == "ClaML":
        rows = [_claml_row(each, language) for each in root.iterfind("Class")]
        if root.find("Class/ModifiedBy") is not None:
            table.notes.append("The codes that its modifiers would add are left out.")
    else:
        code_list = _chosen_list(source, root)
        table.form = f"SDMX code list {code_list.get('id')!r}"
        rows = [_sdmx_row(each, language) for each in code_list.iterfind("{*}Code")]
        if root.find(".//{*}HierarchicalCode") is not None and not any(row[1] for row in rows):
            raise source.error("Its parents are in an SDMX hierarchy. Save them as a table of id and parent.")
    if not rows:
        raise source.error("It lists no code. Check that it is the right file.")
    if not any(row[1] for row in rows):  # the codes may still spell a hierarchy
        table.columns, rows = [_COLUMNS[0], *_COLUMNS[2:]], [[row[0], *row[2:]] for row in rows]
    table.rows = enumerate(rows, 1)
    return table


def _chosen_list(source: Source, root: Element) -> Element:
    """Return the SDMX code list that the option `sheet` names, or the only one."""
    lists = {
        each.get("id"): each for tag in ("Codelist", "CodeList") for each in root.iterfind(f".//{{*}}{tag}")
    }
    if not lists:
        kind = root.tag.rpartition("}")[2]
        raise source.error(
            f"This XML (<{kind}>) is not SKOS, ClaML or an SDMX code list. Save it as a table."
        )
    wanted = source.options.sheet or (next(iter(lists)) if len(lists) == 1 else None)
    if wanted not in lists:
        flag = source.options.flag("sheet")
        raise source.error(f"It has the code lists {listing(lists, 30)}. Choose one with {flag}.")
    return lists[str(wanted)]


def _sdmx_row(code: Element, language: str | None) -> list[object]:
    """Return the cells of `_COLUMNS` for an SDMX code.

    Version 2.0 gives the parent as an attribute, 2.1 as a reference, and 3.0 as a text.
    """
    reference = code.find("{*}Parent/{*}Ref")
    if reference is None:
        parent = code.findtext("{*}Parent", code.get("parentCode", ""))
    else:
        parent = reference.get("id", "")
    names = _in_language(code.findall("{*}Name"), language)
    descriptions = _in_language(code.findall("{*}Description"), language)
    if names:
        name, description = names[0], " ".join(descriptions)
    else:  # version 2.0 calls the name a description
        name, description = next(iter(descriptions), ""), ""
    return [code.get("id") or code.get("value"), parent.strip(), name, description, []]


def _claml_row(entry: Element, language: str | None) -> list[object]:
    """Return the cells of `_COLUMNS` for a ClaML class."""

    def rubrics(kind: str) -> list[str]:
        return _in_language(entry.findall(f"Rubric[@kind='{kind}']/Label"), language)

    parents = [each.get("code") for each in entry.iterfind("SuperClass")]
    name = next(iter(rubrics("preferred")), "")
    return [entry.get("code"), parents, name, " ".join(rubrics("definition")), rubrics("inclusion")]


def _in_language(elements: list[Element], language: str | None) -> list[str]:
    """Return the texts of the elements in `language`, or else of those in the first one's language."""
    tags = [each.get(_LANGUAGE, "").lower() for each in elements]
    chosen = max(tags, key=lambda tag: tag.startswith((language or "en").lower()), default="")
    texts = (" ".join(each.itertext()) for each, tag in zip(elements, tags, strict=True) if tag == chosen)
    return [" ".join(text.split()) for text in texts]
