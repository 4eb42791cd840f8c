"""From the cells of labels to a taxonomy's ids, with a note for each thing that was guessed."""

import re
from dataclasses import dataclass, replace
from itertools import chain, compress
from operator import ne

from taxolearn._data.options import ExampleKeywords, ExampleOptions
from taxolearn._data.reading import Reading
from taxolearn._data.schema import Schema
from taxolearn._io.evidence import share
from taxolearn._io.labels.cells import LabelCells, ParsedLabels
from taxolearn._io.labels.repair import AS_TEXT, LabelMatcher
from taxolearn._io.labels.tally import LabelTally
from taxolearn._io.table import Table
from taxolearn._runtime.errors import InputError, check_choice, counted, listing
from taxolearn._taxonomy.ids import as_id, lookalikes
from taxolearn._taxonomy.label_sets import LISTING_SHARE, without_ancestors
from taxolearn._taxonomy.outline import OTHER_PATH_SEPARATORS, PATH_JOINT, from_paths, split_path
from taxolearn._taxonomy.taxonomy import Taxonomy, check_known, from_outline

_NO_ANSWER = re.compile(
    r"(do ?n.t know|refus|missing|no (answer|response)|not (applic|stated|asked)|inap)", re.I
)


@dataclass(frozen=True)
class ResolvedLabels:
    """The ids that each distinct row of a tally's label cells stands for, and how they were read."""

    labels: list[list[str]]
    had_labels: list[bool]  # before those that the taxonomy lacks were left out
    left_out: int  # rows
    taxonomy: Taxonomy | None  # the one given, or the one that paths imply
    form: str  # as --label-form names it
    reading: Reading  # with which a later file's labels are read alike


def resolve_labels(
    tally: LabelTally,
    taxonomy: Taxonomy | None,
    keywords: ExampleKeywords,
    known: Schema | None = None,
    *,
    may_be_index: bool = True,
) -> ResolvedLabels:
    """Turn a tally's label cells into lists of ids, and add a note to its table for each guess.

    A flag wins, then the way of the `known` training file, then the evidence. If `may_be_index`, a column in
    which each label stands once, above unlabelled rows, is refused as ambiguous.
    """
    table, options = tally.table, ExampleOptions.of(keywords)
    unknown_labels = keywords.get("unknown_labels", "error")
    check_choice("unknown_labels", unknown_labels, ("error", "skip", "keep"))
    if may_be_index and not (options.unlabelled or known) and table.header_line and tally.looks_like_index:
        raise table.error(
            "Each label stands once, above rows that have none. If it holds for those too, pass "
            f"{options.flags({'fill_down': tally.headings})}; if not, --unlabelled keep."
        )
    earlier = known.reading if known else Reading()
    path_sep = earlier.path_sep if options.path_sep is None else options.path_sep
    parsed = _parse_cells(tally, taxonomy, options.label_form, keywords.get("label_sep"), path_sep, known)
    settled: dict[str, list[str]] = {}
    if len(tally.headings) == 1 and (named := table.value_labels.get(tally.headings[0])):
        y, taxonomy, settled = _by_value_labels(parsed.y, named, taxonomy)
        parsed = replace(parsed, y=y)
    joint = PATH_JOINT if parsed.form == "levels" else path_sep
    if taxonomy is None:
        y, taxonomy = _infer_taxonomy(parsed.y, table, joint)
        left_out = 0
    else:
        are_numbers = any(type(cell) in (int, float) for cells in tally.cells for cell in cells)
        readings = LabelMatcher(taxonomy, joint).of_column(
            chain.from_iterable(parsed.y), are_numbers=are_numbers
        )
        y, left_out = _match_to_ids(parsed.y, readings | settled, tally, taxonomy, unknown_labels)
    y = _without_listed_ancestors(y, tally, taxonomy, options.ancestors, known)
    reading = Reading(
        label=tuple(parsed.columns),
        label_sep=parsed.separator,
        path_sep=path_sep,
        unlabelled=options.unlabelled or table.unlabelled or earlier.unlabelled,
        options=table.settled | {"label_form": parsed.form},
    )
    return ResolvedLabels(y, list(map(bool, parsed.y)), left_out, taxonomy, parsed.form, reading)


def _is_from_first_release(known: Schema | None) -> bool:
    """Tell whether a schema comes from a model of the first release, which records no label form.

    Such models learned labels as they were spelled, and so later files must spell them alike.
    """
    return known is not None and bool(known.reading.label) and "label_form" not in known.reading.options


def _parse_cells(
    tally: LabelTally,
    taxonomy: Taxonomy | None,
    form: str | None,
    separator: str | None,
    path_sep: str | None,
    known: Schema | None,
) -> ParsedLabels:
    """Split a tally's cells into labels, by the form and separator that are given, known or guessed."""
    table, headings = tally.table, tally.headings
    separator = {"\\n": "\n", "\\t": "\t"}.get(separator or "", separator)
    if known and separator is None:
        separator = known.reading.label_sep
    if known and form is None and len(headings) == len(known.reading.label):
        earlier = known.reading.options.get("label_form", "levels" if len(headings) > 1 else "lists")
        form = str(earlier) if len(headings) > 1 or earlier != "lists" else None
    readings = LabelMatcher(taxonomy, path_sep) if taxonomy else None
    first_lines = [lines[0] for lines in tally.lines]
    cells = LabelCells(table, first_lines, headings, tally.columns, taxonomy, readings)
    parsed = cells.read(form or table.label_form, separator, in_order=known is not None)
    if parsed.note and not (known or form):
        table.notes.append(parsed.note)
    if table.format == "libsvm" and not _is_from_first_release(known):
        labels = {x for x in set(chain.from_iterable(parsed.y)) if taxonomy is None or x not in taxonomy}
        if numbers := {x: plain for x in labels if (plain := _plain_number(x)) != x}:
            return replace(parsed, y=_replace_labels(parsed.y, numbers))
    return parsed


def _by_value_labels(
    y: list[list[str]], value_labels: dict[str, str], taxonomy: Taxonomy | None
) -> tuple[list[list[str]], Taxonomy, dict[str, list[str]]]:
    """Read the codes of an SPSS or Stata column in the light of their value labels.

    Codes are ids and their value labels names, unless those show that the codes only number the categories.
    Return the labels, the taxonomy (a flat one if none is given), and the ids of the codes that their value
    labels settle.
    """
    codes = sorted(set(chain.from_iterable(y)))
    names = {code: value_labels.get(code) or value_labels.get(code.lstrip("0") or "0", "") for code in codes}
    if taxonomy is None:
        return y, Taxonomy(dict.fromkeys(codes, ()), names=names), {}
    read = LabelMatcher(taxonomy, None)
    meant = {code: found for code, name in names.items() if name and (found := read(name))}
    fitting = {code: sorted({*read(code), *read.as_number(code)} & {*found}) for code, found in meant.items()}
    if meant and share(fitting.values()) < 0.5:
        return _replace_labels(y, {code: name for code, name in names.items() if name}), taxonomy, {}
    # The code 9 for "Don't know" is not the category 9, although nobody declared it missing.
    unanswered = {code: name for code, name in names.items() if code not in meant and _NO_ANSWER.match(name)}
    return _replace_labels(y, unanswered), taxonomy, {code: found for code, found in fitting.items() if found}


def _plain_number(label: str) -> str:
    """Return a whole number in its plain form, as "1" for "+1", "1.0" or "1e0", and any other label as it is.

    LIBSVM's labels are numbers. Zeros in front mark a code.
    """
    is_number = re.fullmatch(r"[-+]?(0|[1-9]\d{0,14})(\.\d*)?([eE]\+?0*\d)?", label)
    return as_id(float(label)) if is_number and float(label).is_integer() else label


def _infer_taxonomy(
    y: list[list[str]], table: Table, path_sep: str | None
) -> tuple[list[list[str]], Taxonomy | None]:
    """Return the labels and the taxonomy that they imply if they are paths, or else None for it.

    Labels that look like paths with another separator, or like one another, get a note in the table.
    """
    y, taxonomy = _as_paths(y, path_sep)
    labels = sorted(set(chain.from_iterable(y)))
    if taxonomy is None and path_sep is None and (mark := _other_path_separator(labels)):
        table.notes.append(f"If the labels are paths, pass {ExampleOptions.flags({'path_sep': mark})}.")
    if similar := lookalikes(taxonomy or labels):
        table.notes.append(f"{listing(similar)} are two labels. If they are one, spell them alike.")
    return y, taxonomy


def _without_listed_ancestors(
    y: list[list[str]], tally: LabelTally, taxonomy: Taxonomy | None, given: str | None, known: Schema | None
) -> list[list[str]]:
    """Drop the labels that are ancestors of others in their row, unless they are to be kept.

    The user's choice is `given`. Without it, the training file's holds, or else the share of such rows
    decides.
    """
    table = tally.table
    action: str | int | None = given
    if known and not given:
        action = known.reading.options.get("ancestors")
    if action:
        table.settled["ancestors"] = str(action)
    if taxonomy is None or action == "keep" or (_is_from_first_release(known) and not given):
        return y
    lowest = without_ancestors(y, taxonomy)
    if not (count := sum(compress(tally.counts, map(ne, y, lowest)))):
        return y
    if not action:
        several = sum(compress(tally.counts, (len(row) > 1 for row in y)))
        action = table.settled["ancestors"] = "drop" if count >= LISTING_SHARE * several else "keep"
        done, other = ("dropped", "keep") if action == "drop" else ("kept", "drop")
        table.notes.append(
            f"In {counted(count, 'row')}, ancestors of other labels are {done}; see --ancestors {other}."
        )
    return lowest if action == "drop" else y


def _as_paths(y: list[list[str]], separator: str | None) -> tuple[list[list[str]], Taxonomy | None]:
    """If the labels are paths, return them in standard spelling with their taxonomy, or else as they are."""
    labels = sorted(set(chain.from_iterable(y)))
    paths = {label: split_path(label, separator) or [label] for label in labels}
    deep = [label for label, parts in paths.items() if len(parts) > 1]
    # A rare bare ">", as in "Vans >3.5 t", is part of a name.
    if not deep or not (separator or 2 * len(deep) >= len(paths) or any(PATH_JOINT in x for x in deep)):
        return y, None
    ids = {label: PATH_JOINT.join(parts) for label, parts in paths.items()}
    return _replace_labels(y, ids), from_outline(from_paths(paths.values()))


def _other_path_separator(labels: list[str]) -> str | None:
    """Return a path separator other than ">" that most labels have after a shared start, or None."""
    for mark in OTHER_PATH_SEPARATORS:
        tops = [x.strip(mark).partition(mark)[0] for x in labels if mark in x.strip(mark) and "://" not in x]
        if 2 * len(tops) > len(labels) and 1 < len(set(tops)) <= len(tops) / 2:
            return mark
    return None


def _replace_labels(y: list[list[str]], ids: dict[str, str]) -> list[list[str]]:
    """Replace each row's labels as `ids` says, without repeats. A label that becomes "" is dropped."""
    return [list(dict.fromkeys(node for label in row if (node := ids.get(label, label)))) for row in y]


def _match_to_ids(
    y: list[list[str]],
    readings: dict[str, list[str]],
    tally: LabelTally,
    taxonomy: Taxonomy,
    unknown_labels: str,
) -> tuple[list[list[str]], int]:
    """Replace labels by the ids that `readings` gives them, and count the rows that lost a label.

    A label with no reading, or with several, is refused, kept or left out, as `unknown_labels` says.
    """
    ids = {label: found[0] for label, found in readings.items() if len(found) == 1 and found != [label]}
    if ids:
        label, node = next(iter(ids.items()))
        tally.table.notes.append(
            f"Labels matched to ids: {len(ids):,}, such as {listing([label])} to {listing([node])}."
        )
    unknown = {label: found for label, found in readings.items() if len(found) != 1}
    if not unknown:
        return _replace_labels(y, ids), 0
    have_unknown = [not unknown.keys().isdisjoint(row) for row in y]
    if unknown_labels == "error":
        raise _unknown_error(tally, have_unknown, taxonomy, unknown)
    action = "left out" if unknown_labels == "skip" else "kept"
    tally.table.notes.append(f"Not in the taxonomy or in doubt, and {action}: {listing(unknown)}.")
    if unknown_labels == "keep":
        return _replace_labels(y, ids), 0
    return _replace_labels(y, ids | dict.fromkeys(unknown, "")), sum(compress(tally.counts, have_unknown))


def _unknown_error(
    tally: LabelTally, have_unknown: list[bool], taxonomy: Taxonomy, unknown: dict[str, list[str]]
) -> InputError:
    """Return the error for labels that are unknown or in doubt, which names their first lines."""
    table, count = tally.table, sum(compress(tally.counts, have_unknown))
    places = list(map(table.locate, sorted(chain.from_iterable(compress(tally.lines, have_unknown)))[:30]))
    file = places[0][0]
    here = [number for name, number in places if name == file]
    lines = listing(here, 30)
    if count > len(here):
        lines += f" and {count - len(here):,} more"
    doubtful = [label for label, found in unknown.items() if found]
    doubts = "".join(f"{listing([label])} could be {listing(unknown[label])}. " for label in doubtful[:3])
    remedy = "Correct them, or leave them out with --unknown-labels skip."
    if all(have_unknown) and not doubtful:
        remedy += " No row fits, so check that these are the right taxonomy and label column."
    try:
        check_known(taxonomy, unknown, doubts + remedy)
        fault = f"The column has lost zeros, so {doubts}{AS_TEXT}"
    except InputError as error:
        fault = str(error)
    return InputError(f"{file}, {counted(count, 'row')} ({table.unit} {lines}): {fault}")
