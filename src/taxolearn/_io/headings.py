"""What the headings of a taxonomy's table usually say, in a few languages."""

import re
from functools import lru_cache

from taxolearn._taxonomy.ids import folded

_RANKS = (
    "segment family class commodity section division group chapter heading subheading sector major minor "
    "broad detailed unit category department kingdom phylum genus species brick subclass subgroup "
    "subcategory subsector subfamily subsubcategory"
)
_WORDS = {
    "parent": "parent parents broader supercategory superclass supertype superior pid isa eltern padre",
    "synonyms": "synonym synonyms alias aliases altlabel altlabels alt alternative hidden keywords",
    "description": "description descriptions definition desc includes notes note explanatory beschreibung",
    "path": "path breadcrumb breadcrumbs ancestors ancestry lineage",
    "child": "child children narrower",
    "depth": "level depth indent lvl tier niveau ebene",
    "id": "id ids code codes key uri notation identifier node kode codigo código codice schlüssel",
    "name": "name title label term preflabel text display nom libellé intitulé bezeichnung titel nombre naam",
    "rank": _RANKS,
}
ROLE_WORDS = {role: set(words.split()) for role, words in _WORDS.items()}
_ABOUT_RECORDS = (
    "status state type kind scheme date version modified created updated source licence license language "
    "lang count sort active enabled flag url link"
)
_METADATA = set(_ABOUT_RECORDS.split())
_KNOWN = _METADATA.union(*ROLE_WORDS.values())
_ENDINGS = ("code", "uri", "label", "title", "name", "group")  # which few other words have
_CODE = re.compile(
    r"(?=.*[\d/])\S+|(?:[A-Z]{1,2}|[IVX]+)\.?|\w*\d [-–] \w*\d|[\d ]+"
    r"|(?i:section|sección|sezione|abschnitt|chapter|chapitre|division|part) ([A-Z]|[IVXL]+|\d+)"
)


def words_of(heading: str) -> list[str]:
    """Split a heading into words in lower case, also where they run together as in "parentId"."""
    words = re.findall(r"[^\W\d_]+|\d+", folded(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading)))
    return [part for word in words for part in _parts(word)]


def _parts(word: str) -> tuple[str, ...]:
    """Split a word that is two run together, as in PARENTID and TRADEGROUPCODE. Others stay whole."""
    if word not in _KNOWN and len(word) < 30:
        for cut in range(2, len(word) - 1):
            if word[cut:] in _ENDINGS or (word[:cut] in _KNOWN and word[cut:] in _KNOWN):
                return word[:cut], word[cut:]
    return (word,)


@lru_cache(4096)
def role_of(heading: str) -> str | None:
    """Return what a heading says that its column holds, or None.

    A key of `ROLE_WORDS`, "alt_ids", or "level" for a numbered one such as "Tier 2".
    """
    words = words_of(heading)
    if len(words) > 5:
        return None
    if re.fullmatch(r"sub ?\w+ ?of|is a", " ".join(words)):
        return "parent"
    role = next((role for role, known in ROLE_WORDS.items() if known.intersection(words)), None)
    numbered = re.search(r"\b(level|lvl|lev|l|tier|cat|category|niveau|ebene) [0-9]\b", " ".join(words))
    if numbered and role not in ("parent", "synonyms", "description"):
        return "level"
    return "alt_ids" if role == "synonyms" and ROLE_WORDS["id"].intersection(words) else role


def is_heading(cell: str) -> bool:
    """Tell whether a cell has a word that is usual in a taxonomy's headings."""
    return role_of(cell) is not None


def is_only_heading(cell: str) -> bool:
    """Tell whether a cell has only the words of headings: "Category name", not "Major appliances"."""
    return is_heading(cell) and all(word in _KNOWN or word.isdigit() for word in words_of(cell))


def is_metadata(heading: str) -> bool:
    """Tell whether a heading is about a record, like "status", and not about its place in the taxonomy."""
    return not _METADATA.isdisjoint(words_of(heading))


def is_code(cell: str) -> bool:
    """Tell whether a cell looks like a code, such as "01.1", "A", "XIV", "Section A" or "gid://shop/ap"."""
    return bool(_CODE.fullmatch(cell))
