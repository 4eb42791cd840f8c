"""Reading a taxonomy. Each form that a file could have makes a guess, and `choice` picks among them."""

import os
import re
from collections.abc import Iterator
from functools import partial
from typing import Unpack

from taxolearn._data.options import TaxonomyKeywords, TaxonomyOptions
from taxolearn._io.evidence import STATED, Guess
from taxolearn._io.formats import detect_format, has_expected_header, read_table
from taxolearn._io.formats.code_lists import is_plain_xml, read_code_list
from taxolearn._io.formats.records import parse_json
from taxolearn._io.formats.statistical import STATISTICAL
from taxolearn._io.source import Source, open_source
from taxolearn._io.table import ExpectedHeader
from taxolearn._io.taxonomies.choice import TaxonomyReading, choose_reading, table_guesses
from taxolearn._io.taxonomies.header import expected_header
from taxolearn._io.taxonomies.nested import json_guesses
from taxolearn._io.taxonomies.obo import obo_outline
from taxolearn._io.taxonomies.skos import skos_outline
from taxolearn._io.taxonomies.text import has_cells, is_aligned, text_guesses
from taxolearn._io.taxonomies.writing import write_outline
from taxolearn._taxonomy.outline import Outline

__all__ = ["TaxonomyReading", "read_taxonomy", "write_outline"]

_RDF_START = re.compile(r"^\s*(@prefix|@base|prefix\s+\S*:|<\?xml|<rdf:RDF|<\S+>\s+<\S+>\s)", re.I | re.M)


def read_taxonomy(path: str | os.PathLike[str], **given: Unpack[TaxonomyKeywords]) -> TaxonomyReading:
    """Read a taxonomy from a file in any form, and say how it was read."""
    options = TaxonomyOptions(**given)
    with open_source(path, options) as source:
        return choose_reading(source, options, list(_guesses(source, options)))


def _guesses(source: Source, options: TaxonomyOptions) -> Iterator[Guess[Outline]]:
    """Yield the guesses at how a file holds a taxonomy, from the reader for its kind of file."""
    container, header = detect_format(source), expected_header(options)
    if container in ("sheet", "parquet", "jsonl", *STATISTICAL):
        yield from table_guesses(read_table(source, container, header), options)
    elif container == "arff" and (outline := read_table(source, container, header).outline):
        outline.form = "ARFF"
        yield Guess(STATED, {}, lambda: outline)
    elif is_plain_xml(source):
        yield from table_guesses(read_code_list(source, options.language), options)
    elif (format := options.format or _ontology_format(source)) in ("skos", "obo"):
        read = partial(skos_outline, language=options.language) if format == "skos" else obo_outline
        yield Guess(STATED, {"format": format}, lambda: read(source))
    elif container == "json" or format == "nested":
        yield from json_guesses(source, parse_json(source, source.text()), options)
    elif _is_table(source, options, header):
        yield from table_guesses(read_table(source, "csv", header), options)
    else:
        yield from text_guesses(source, options)


def _ontology_format(source: Source) -> str | None:
    """Return "obo" or "skos" if the file's ending or start shows that format, and else None."""
    start = source.sample[:5000]
    if source.suffix in (".csv", ".tsv"):
        return None
    if source.suffix == ".obo" or re.search(r"^(\[Term\]\s*$|format-version:)", start, re.MULTILINE):
        return "obo"
    is_rdf = source.suffix in (".ttl", ".rdf", ".nt", ".jsonld", ".skos", ".owl") or _RDF_START.search(start)
    return "skos" if is_rdf or re.search(r'"@(context|graph|id)"\s*:', start) else None


def _is_table(source: Source, options: TaxonomyOptions, header: ExpectedHeader) -> bool:
    """Tell whether a text file is a delimited table, rather than indented, aligned or plain lines."""
    if options.format == "indented":
        return False
    if options.delimiter or options.header_row or source.suffix in (".csv", ".tsv"):
        return True
    if is_aligned(source):
        return False
    if any((options.id, options.parent, options.name, options.paths, options.level)):
        return True
    # A header counts only at the very top, since names like "Family, group" may come anywhere in a text.
    first = source.sample.lstrip().partition("\n")[0]
    if (
        " > " not in first
        and header.hits(re.split(r"[,;\t|]", first))
        and has_expected_header(source, header)
    ):
        return True
    return options.format != "edges" and has_cells(source, options)
