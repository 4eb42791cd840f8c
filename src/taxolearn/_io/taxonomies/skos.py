"""Taxonomies in SKOS, with SKOS-XL. rdflib gets text and never a name, so it has nothing to fetch."""

from __future__ import annotations

import json
import re
from collections import Counter
from typing import TYPE_CHECKING

from taxolearn._io.formats.records import parse_json
from taxolearn._io.source import Source
from taxolearn._runtime.errors import import_extra, listing
from taxolearn._taxonomy.ids import as_id
from taxolearn._taxonomy.outline import Outline

if TYPE_CHECKING:
    from rdflib import Graph
    from rdflib.term import Node

Texts = list[tuple[str, str]]  # each with its language tag first, which may be empty

_BASE = "http://taxonomy.invalid/"  # for relative URIs, which would otherwise depend on the current folder
_SKOS = "http://www.w3.org/2004/02/skos/core#"
_XL = "http://www.w3.org/2008/05/skos-xl#"


def skos_outline(source: Source, language: str | None) -> Outline:
    """Read a SKOS vocabulary, with its texts in `language`, or else in English or its commonest language."""
    import_extra("rdflib", "ontology")
    graph = _parse_graph(source)
    names = _texts(graph, "prefLabel")
    synonyms, descriptions = (
        _texts(graph, "altLabel", "hiddenLabel"),
        _texts(graph, "definition", "scopeNote"),
    )
    notations = _texts(graph, "notation")
    concepts, links = _live_concepts(graph, set(names))
    if not concepts:
        raise source.error("It has no skos:Concept. Export the vocabulary as SKOS.")
    counts = Counter(tag for node in concepts for tag, _ in names.get(node, ()) if tag)
    offered = sorted(counts, key=lambda tag: (-counts[tag], tag))
    usual = "en" if _matching_tags("en", offered) else next(iter(offered), "")
    wanted = (language or usual).lower()
    fitting = _matching_tags(wanted, offered)
    if offered and not fitting:
        raise source.error(f"It has no names in {language!r}. Give --language one of {listing(offered, 30)}.")
    ranks = {tag: rank for rank, tag in enumerate(dict.fromkeys([*fitting, "", *offered]))}
    outline = Outline(f"SKOS, --language {wanted} of {listing(offered)}" if len(offered) > 1 else "SKOS")
    for node in sorted(concepts, key=str):
        tag, name = min(names.get(node, [("", "")]), key=lambda text: ranks[text[0]])
        read = {"", wanted, tag, *fitting}  # a concept that falls back to another language does so wholly
        outline.add(own := _id_of(node), name=name)
        outline.synonyms[own] = [text for tag, text in synonyms.get(node, ()) if tag in read]
        outline.descriptions[own] = " ".join(text for tag, text in descriptions.get(node, ()) if tag in read)
        outline.alt_ids[own] = [text.strip() for _, text in notations.get(node, ())]
    for child, parent in sorted((_id_of(c), _id_of(p)) for c, p in links if c in concepts and p in concepts):
        outline.add(child, parent)
    return outline


def _id_of(node: Node) -> str:
    """Return a concept's id: its URI, which stays relative if the file has it so."""
    return as_id(str(node)).removeprefix(_BASE)


def _matching_tags(wanted: str, offered: list[str]) -> list[str]:
    """Return the offered language tags that match `wanted`, best first.

    The exact tag comes first, then its shorter forms as in RFC 4647's lookup, then its regions.
    """
    shorter = sorted((tag for tag in offered if f"{wanted}-".startswith(f"{tag}-")), key=len, reverse=True)
    return shorter + [tag for tag in offered if tag.startswith(f"{wanted}-")]


def _live_concepts(graph: Graph, named: set[Node]) -> tuple[set[Node], set[tuple[Node, Node]]]:
    """Return the concepts that are not deprecated, and all links as (child, parent).

    A deprecated concept stays while live ones hang from it.
    """
    from rdflib import OWL, RDF, SKOS

    links = {(child, parent) for child, parent in graph.subject_objects(SKOS.broader)}
    links |= {(child, parent) for parent, child in graph.subject_objects(SKOS.narrower)}
    concepts = {*graph.subjects(RDF.type, SKOS.Concept), *(n for link in links for n in link if n in named)}
    retired = {node for node, mark in graph.subject_objects(OWL.deprecated) if str(mark) in ("true", "1")}
    while needed := retired & {
        parent for child, parent in links if child in concepts and child not in retired
    }:
        retired -= needed
    return concepts - retired, links


def _texts(graph: Graph, *properties: str) -> dict[Node, Texts]:
    """Collect each concept's texts under these SKOS properties, with their language tags.

    A text is a literal, a SKOS-XL label, or a resource with an rdf:value.
    """
    from rdflib import RDF, Literal, URIRef

    def literals(value: Node) -> list[Node]:
        if isinstance(value, Literal):
            return [value]
        return [*graph.objects(value, URIRef(f"{_XL}literalForm")), *graph.objects(value, RDF.value)]

    texts: dict[Node, Texts] = {}
    for name in properties:
        found = set()
        for space in (_SKOS, _XL):
            for node, value in graph.subject_objects(URIRef(space + name)):
                for literal in literals(value):
                    if isinstance(literal, Literal):
                        found.add((as_id(str(literal)), (literal.language or "").lower(), node))
        for text, tag, node in sorted(found, key=lambda entry: entry[:2]):
            texts.setdefault(node, []).append((tag, text))
    return texts


def _parse_graph(source: Source) -> Graph:
    """Parse a file of JSON-LD, RDF/XML or Turtle. Refuse one that refers to other files."""
    from rdflib import Graph

    text = re.sub(r"\r\n?", "\n", source.text()).lstrip()
    if text.startswith(("{", "[")):
        syntax, document = "json-ld", parse_json(source, text)
        _check_self_contained(source, document)
        text = json.dumps(document)
    elif re.match(r"<(\?xml|!|[\w:]+\s+xml)", text):
        syntax = "xml"
        plain = re.findall(r"""<!ENTITY\s+[\w.-]+\s+(?:"[^"&%]{0,500}"|'[^'&%]{0,500}')\s*>""", text)
        if len(plain) < text.count("<!ENTITY") or re.search(r"<!DOCTYPE\s+\S+\s+(SYSTEM|PUBLIC)", text):
            raise source.error("Its XML has external or nested entities. Expand them, or save it as Turtle.")
        text = re.sub(r"^<\?xml[^>]*>", "", text)  # the encoding that it declares is already undone
    else:
        syntax = "turtle"
    try:
        return Graph().parse(data=text, format=syntax, publicID=_BASE)
    except Exception as error:  # each of rdflib's parsers fails in its own way
        raise source.error(f"It is not valid {syntax}: {' '.join(str(error).split())[:200]}") from error


def _check_self_contained(source: Source, document: object) -> None:
    """Refuse a JSON-LD document whose context would have to be fetched."""
    pending = [(document, False)]
    while pending:
        value, is_context = pending.pop()
        if isinstance(value, dict):
            pending += [(inner, key in ("@context", "@import")) for key, inner in value.items()]
        elif isinstance(value, list):
            pending += [(inner, is_context) for inner in value]
        elif is_context and isinstance(value, str):
            raise source.error(
                f"Its context {listing([value])} would have to be fetched. Paste it into the file, "
                "or read its records as plain JSON with --taxonomy-format parents."
            )
