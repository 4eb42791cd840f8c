"""The hierarchy that codes spell: a code's parent is the longest other code that it starts with."""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cache

from taxolearn._runtime.errors import InputError, listing
from taxolearn._runtime.limits import MAX_DEPTH
from taxolearn._taxonomy.outline import Outline

_MOST_RANGES = 2000  # beyond that, the dash is part of how codes are spelled


def from_codes(codes: Iterable[str]) -> Outline:
    """Build the hierarchy that codes spell by their prefixes, ranges and sections."""
    codes = list(dict.fromkeys(codes))
    if long := [code for code in codes if len(code) > 2 * MAX_DEPTH]:
        raise InputError(f"{listing(long, 1)} is too long for a code.")
    outline = Outline("prefix codes", {code: [] for code in codes})
    sections = section_codes(codes)
    codes = [code for code in codes if code not in sections]
    stems = _placeholder_stems(codes)
    ranges = {} if stems else _ranges(codes)
    if stems:
        keys = {code: stems.get(code, code) for code in codes}
    else:
        keys = _keys([code for code in codes if code not in ranges])
    owners = {key: code for code, key in reversed(keys.items())}
    by_segment = not stems and _counts_in_segments(set(owners))

    @cache
    def covering(low: str, high: str) -> str | None:
        """Return the narrowest range code around `low` to `high`, other than that very range."""
        spans = (span for span in ranges.items() if len(span[1][0]) == len(low) and span[1] != (low, high))
        around = [(start, end, code) for code, (start, end) in spans if start <= low and high <= end]
        return max(sorted(around), key=lambda span: span[0])[2] if around else None

    lengths = {len(start) for start, _ in ranges.values()}
    for code in codes:
        low, high = ranges.get(code) or (keys[code], keys[code])
        outline.add(code, _parent(low, high, owners, by_segment, lengths, covering))
    _put_under_sections(outline, sections)
    return outline


def _parent(
    low: str,
    high: str,
    owners: dict[str, str],
    by_segment: bool,
    range_lengths: set[int],
    covering: Callable[[str, str], str | None],
) -> str | None:
    """Return the parent of the code that spans `low` to `high`: its longest prefix or range that is a code.

    `owners` maps each key to its code. With `by_segment`, a prefix never ends inside a number.
    """
    for end in range(len(low), 0, -1):
        is_cut = end < len(low) and low[:end] == high[:end] and (not by_segment or not low[end].isdigit())
        if is_cut and low[:end] in owners:
            return owners[low[:end]]
        if end in range_lengths and (around := covering(low[:end], high[:end])):
            return around
    return None


def _placeholder_stems(codes: Sequence[str]) -> dict[str, str]:
    """Map codes with placeholders, like "21-XX" and "21Axx", to their stems, or return {}.

    An X that longer codes repeat is a letter.
    """
    stems = {code: stem for code in codes if (stem := code.rstrip("xX*?")) != code and re.search(r"\d", stem)}
    if not stems:
        return {}
    plain = set(codes) - stems.keys()
    starts = {code[:end] for code in plain for end in range(1, len(code))}
    stems = {code: stem.rstrip("-._") for code, stem in stems.items() if code not in starts}
    tops = set(stems.values()) - plain
    n_linked = sum(stem in tops and (stem in starts or stem[:-1] in tops) for stem in stems.values())
    is_scheme = 2 * n_linked > len(stems) and any(len(code) > len(stem) + 1 for code, stem in stems.items())
    return stems if is_scheme else {}


def _ranges(codes: Sequence[str]) -> dict[str, tuple[str, str]]:
    """Map range codes, like "31-33" or "A00-A09", to their two ends.

    There are none if all codes are spelled so, like "11-10" and "11-20".
    """
    dashed = [code for code in codes if "-" in code or "–" in code]
    ranges = {}
    for code in dashed:
        ends = re.fullmatch(r"(\w+) ?[-–] ?(\w+)", code)
        if ends and len(ends[1]) == len(ends[2]) and ends[1] < ends[2]:
            ranges[code] = ends[1], ends[2]
    return ranges if 2 * len(ranges) >= len(dashed) < len(codes) and len(ranges) <= _MOST_RANGES else {}


def _keys(codes: Sequence[str]) -> dict[str, str]:
    """Map each code to the part that places it: without a last dot, a check digit, or zeros that pad it."""
    keys = {code: code.rstrip(".") for code in codes}
    if all(re.fullmatch(r"\d{6,}-\d", code) for code in codes):
        keys = {code: code[:-2] for code in codes}
    if len(set(map(len, keys.values()))) != 1:
        return keys
    keys = {code: re.sub(r"[-. ]", "", key) for code, key in keys.items()}
    width = max(map(len, keys.values()))
    # Codes that end like "01" show that a level takes two digits, so that "10" is no parent of "11".
    n_padded = sum(bool(re.search("0[1-9]$", key)) for key in keys.values())
    in_pairs = width % 2 == 0 and 20 * n_padded > len(keys)
    least = 2 if in_pairs or width > 4 or width == 2 else 1

    def unpadded(key: str) -> str:
        length = max(len(key.rstrip("0")), least)
        return key[: length + length % 2 if in_pairs else length]

    return {code: unpadded(key) for code, key in keys.items()}


def _counts_in_segments(keys: set[str]) -> bool:
    """Whether "1.10" follows "1.9", as in an outline, rather than lying under "1.1"."""
    if not re.search(r"[-._]", "".join(keys)):
        return False
    # Beside "1.1.1", "1.10" is no child of "1.1": the children of one code are spelled in one way.
    dotted = {key.rpartition(".")[0] for key in keys} & keys
    if any(key[:-1] in dotted for key in keys if re.search(r"\.\d\d$", key)):
        return True
    if any(re.search(r"\.\w\.|([-_])\d+\1\d", key) for key in keys) and not any(
        re.search(r"^0\d|[-_]0\d", key) for key in keys
    ):
        return True
    long = [match for key in keys if (match := re.fullmatch(r"(.*\D|)([1-9]\d{1,8})", key))]
    return bool(long) and all(f"{match[1]}{int(match[2]) - 1}" in keys for match in long)


def section_codes(codes: Collection[str]) -> set[str]:
    """Return the codes of sections, like "A", "II" or "Section A", if all others start with a digit.

    They are no prefix of the codes that they hold.
    """
    lettered = {code for code in codes if not code[:1].isdigit()}
    sections = {
        code for code in lettered if re.fullmatch(r"([^\W\d]+ )?([A-Z]|[IVXL]+)\.?|[^\W\d]+ \d+", code)
    }
    is_plain = len(lettered - sections) <= 1 and len(lettered) < len(codes)  # one may be a total
    return sections if is_plain else set()


def _put_under_sections(outline: Outline, sections: set[str]) -> None:
    """Make each section the parent of the numbered roots listed after it, unless all sections come first."""
    roots = [
        code
        for code, above in outline.parents.items()
        if not above and (code in sections or code[:1].isdigit())
    ]
    shapes = "".join("S" if code in sections else "9" for code in roots)
    if re.fullmatch("S9+(S+9*)*", shapes):
        section = ""
        for code in roots:
            if code in sections:
                section = code
            else:
                outline.add(code, section)
