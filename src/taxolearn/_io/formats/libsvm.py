"""LIBSVM, with its multi-label, LSHTC and Extreme Classification forms.

An index is the column, so no base is ever guessed: a one-based file leaves column 0 empty.
"""

import re
from collections.abc import Iterator

import numpy as np
from scipy import sparse

from taxolearn._io.source import Source
from taxolearn._io.table import Matrix
from taxolearn._runtime.errors import InputError
from taxolearn._runtime.jit import inlined, kernel
from taxolearn._runtime.limits import MAX_FEATURES
from taxolearn._runtime.progress import log

_BLOCK = 1 << 21
_HEADER = re.compile(r"\s*(\d{1,18})[ \t]+(\d{1,18})[ \t]+\d+[ \t]*(\n|$)")

_NEWLINE, _SPACE, _TAB, _HASH, _COLON, _POINT, _PLUS, _MINUS, _ZERO, _NINE = b"\n \t#:.+-09"
_Q, _I, _D, _SMALL_E, _CAPITAL_E = b"qideE"
_POWERS = 10.0 ** np.arange(-300, 301)
_LARGEST = float(np.finfo(np.float32).max)


def libsvm_blocks(source: Source) -> Iterator[Matrix]:
    """Yield a LIBSVM file in blocks of rows, each as wide as its own last feature or as the header says."""
    header = _HEADER.match(source.sample)
    declared_rows, least_width = (int(header[1]), int(header[2])) if header else (0, 1)
    header_line = source.sample.count("\n", 0, header.start(1)) + 1 if header else 0
    if least_width > MAX_FEATURES:
        raise source.error(f"It declares more than {MAX_FEATURES:,} features. Renumber them.", header_line)
    first, rows = 1, 0
    for text in _whole_lines(source):
        pairs = text.count(b":")
        indices, values = np.empty(pairs, np.int32), np.empty(pairs, np.float32)
        spans = np.empty((text.count(b"\n"), 3), np.int64)
        fault = scan(np.frombuffer(text, np.uint8), MAX_FEATURES, indices, values, spans)
        if fault >= 0:
            token = text[fault : fault + 60].split(b" ")[0].split(b"\n")[0]
            raise _bad_token(source, token.decode(errors="replace"), first + text.count(b"\n", 0, fault))
        ends = [0]
        lines: list[int] = []
        labels: list[object] = []
        parsed: dict[bytes, tuple[str, ...]] = {}
        for line, (start, stop, end) in enumerate(spans.tolist(), first):
            if line <= header_line:
                continue
            # A row with neither labels nor features is a space, or an empty line that the header counts.
            is_empty = start == stop and end == ends[-1]
            if is_empty and not (rows + len(lines) < declared_rows or text[start : start + 2] == b" \n"):
                continue
            if (spelled := text[start:stop]) not in parsed:
                parsed[spelled] = _labels(source, spelled.decode(), line)
            labels.append(parsed[spelled])
            lines.append(line)
            ends.append(end)
        width = max(least_width, int(indices[: ends[-1]].max(initial=0)) + 1)
        arrays = values[: ends[-1]], indices[: ends[-1]], np.array(ends, np.int32)
        X = sparse.csr_array(arrays, shape=(len(lines), width))
        X.sum_duplicates()
        yield Matrix(X, labels, lines)
        first, rows = first + len(spans), rows + len(lines)
    if header and rows != declared_rows:
        log.warning(f"{source.name} declares {declared_rows:,} rows, but has {rows:,}.")


def _whole_lines(source: Source) -> Iterator[bytes]:
    """Yield a file in blocks of UTF-8 in which every line, the last too, ends with a newline."""
    lines: list[str] = []
    size = 0
    for line in source.lines():
        if size > _BLOCK:
            yield "".join(lines).encode()
            lines, size = [], 0
        lines.append(line.rstrip("\r\n") + "\n")
        size += len(line)
    yield "".join(lines).encode()


def _labels(source: Source, spelled: str, line: int) -> tuple[str, ...]:
    """Split the start of a row into its labels. Refuse anything else that stands there."""
    labels = [label for part in spelled.split(",") if (label := part.strip().removeprefix("+"))]
    if bad := re.search(r"(?<=[^\s,])[ \t]+[^\s,]+|^\s*[-+.\d]*:\S*", spelled):
        raise _bad_token(source, bad[0].strip()[:60], line)
    return tuple(labels)


def _bad_token(source: Source, token: str, line: int) -> InputError:
    """Make the error for a token that is no `index:value` pair."""
    return source.error(
        f"{token!r} is not a feature. A row is `label,label index:value ...`, with finite values and "
        f"indices below {MAX_FEATURES:,}. If this is not LIBSVM, pass --format.",
        line,
    )


def has_document_numbers(X: sparse.csr_array) -> bool:
    """Whether feature 0 is LSHTC's document number: among sparse counts, another one in each row."""
    if X.shape[0] < 20 or X.nnz > 0.1 * X.shape[0] * X.shape[1]:
        return False
    numbers = X.data[X.indices == 0]
    return len(np.unique(numbers)) == X.shape[0] and bool((X.data == np.round(X.data)).all())


def resize_columns(X: sparse.csr_array, width: int, drop_zero: bool) -> sparse.csr_array:
    """Resize X in place to a model's width, and empty column 0 if `drop_zero`.

    A feature beyond that width has no weight, like an unknown word.
    """
    X.resize((X.shape[0], width))
    if drop_zero:
        X.data[X.indices == 0] = 0
        X.eliminate_zeros()
    return X


@inlined
def _is_digit(byte: int) -> bool:
    return _ZERO <= byte <= _NINE


@inlined
def _ends_token(byte: int) -> bool:
    return byte in (_SPACE, _TAB, _NEWLINE, _HASH)


@inlined
def _integer(text: np.ndarray, at: int) -> tuple[int, int]:
    """Parse the digits at `at`. Return their value, capped at 10^15, and the position after them."""
    value = 0
    while _is_digit(text[at]):
        value = min(value * 10 + (np.int64(text[at]) - _ZERO), 10**15)  # type: ignore[assignment]
        at += 1
    return value, at


@kernel
def _number(text: np.ndarray, at: int) -> tuple[float, int]:
    """Parse the decimal number at `at`. Return it, or NaN if there is none, and the position after it."""
    sign = -1.0 if text[at] == _MINUS else 1.0
    if text[at] == _MINUS or text[at] == _PLUS:
        at += 1
    mantissa, exponent, digits, past_point = 0, 0, 0, False
    while _is_digit(text[at]) or (text[at] == _POINT and not past_point):
        if text[at] == _POINT:
            past_point = True
        else:
            digits += 1
            if mantissa < 10**17:
                mantissa = mantissa * 10 + (np.int64(text[at]) - _ZERO)  # type: ignore[assignment]
                if past_point:
                    exponent -= 1
            elif not past_point:
                exponent += 1
        at += 1
    if text[at] == _SMALL_E or text[at] == _CAPITAL_E:
        direction = -1 if text[at + 1] == _MINUS else 1
        start = at + 2 if text[at + 1] == _MINUS or text[at + 1] == _PLUS else at + 1
        power, at = _integer(text, start)
        exponent += direction * power
        if at == start:
            digits = 0
    return sign * mantissa * _POWERS[min(max(exponent, -300), 300) + 300] if digits else np.nan, at


@kernel
def scan(
    text: np.ndarray, index_limit: int, indices: np.ndarray, values: np.ndarray, lines: np.ndarray
) -> int:
    """Parse LIBSVM text into `indices` and `values`, and `lines` of (start, end of labels, pairs so far).

    `text` ends with a newline, at which every loop stops. There is room for a pair for each colon and a
    line for each newline. Return the place of the first bad token, or -1.
    """
    at = count = 0
    for line in range(len(lines)):
        lines[line, 0] = lines[line, 1] = at
        in_labels = True
        while text[at] != _NEWLINE and text[at] != _HASH:
            if _ends_token(text[at]):
                at += 1
                continue
            token = at
            index, at = _integer(text, at)
            if at > token and text[at] == _COLON:
                value, at = _number(text, at + 1)
                if index >= index_limit or not abs(value) <= _LARGEST or not _ends_token(text[at]):
                    return token
                indices[count], values[count] = index, value
                count += 1
                in_labels = False
            elif in_labels:
                is_query = (
                    text[at] == _Q and text[at + 1] == _I and text[at + 2] == _D and text[at + 3] == _COLON
                )
                while not _ends_token(text[at]):
                    at += 1
                if not is_query:
                    lines[line, 1] = at
            else:
                return token
        while text[at] != _NEWLINE:
            at += 1
        at += 1
        lines[line, 2] = count
    return -1
