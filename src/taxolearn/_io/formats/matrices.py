"""NumPy's .npy and .npz files, dense or SciPy's, and several files of matrices as one."""

import zipfile
import zlib
from itertools import pairwise

import numpy as np
from scipy import sparse

from taxolearn._data.options import TableOptions
from taxolearn._io.formats.libsvm import libsvm_blocks, resize_columns
from taxolearn._io.source import Source, open_source
from taxolearn._io.table import LINES_PER_FILE, Matrix, MatrixFiles
from taxolearn._runtime.errors import InputError, listing
from taxolearn._runtime.limits import MAX_FEATURES


def read_matrix(files: MatrixFiles, label_file: str | None) -> Matrix:
    """Read LIBSVM or NumPy files as one labelled matrix. Its rows are numbered as a joined table's are."""
    if label_file and len(files.sources) > 1:
        raise InputError(f"{files.name}: --label-file is for one file. Save the labels in each, as y.")
    is_libsvm = files.format == "libsvm"
    blocks: list[Matrix] = []
    for at, source in enumerate(files.sources):
        for block in libsvm_blocks(source) if is_libsvm else [read_numpy(source, label_file)]:
            if block.labels is None:
                raise source.error("It holds no labels. Save them in it as y, or pass --label-file.")
            if not is_libsvm and blocks and (width := blocks[0].X.shape[1]) != block.X.shape[1]:
                raise source.error(f"It has {block.X.shape[1]:,} columns, but the files before it {width:,}.")
            if at:
                block.lines = [at * LINES_PER_FILE + line for line in block.lines]
            blocks.append(block)
    if len(blocks) == 1:
        return blocks[0]
    if any(sparse.issparse(block.X) for block in blocks):
        width = max(block.X.shape[1] for block in blocks)
        X = sparse.vstack([resize_columns(sparse.csr_array(b.X), width, False) for b in blocks], format="csr")
    else:
        X = np.vstack([block.X for block in blocks])
    labels = [cell for block in blocks for cell in block.labels or ()]
    return Matrix(X, labels, [line for block in blocks for line in block.lines])


def read_numpy(source: Source, label_file: str | None = None) -> Matrix:
    """Read a .npy or .npz file that holds one matrix, dense or SciPy's, or `X` and its labels `y`."""
    arrays = _arrays(source)
    y = next((arrays.pop(key) for key in ("y", "labels", "label", "arr_1") if key in arrays), None)
    X = arrays.get("x", next(iter(arrays.values())) if len(arrays) == 1 else None)
    if X is None or X.ndim != 2 or X.dtype.kind not in "biuf" or X.shape[1] > MAX_FEATURES:
        raise source.error(f"Expected a matrix of numbers, alone or called X. It holds {listing(arrays)}.")
    labels = None
    if label_file:
        labels = _read_labels(label_file)
    elif y is not None:
        labels = _label_cells(source, y)
    if labels is not None and len(labels) != X.shape[0]:
        raise source.error(f"It has {X.shape[0]:,} rows, but there are labels for {len(labels):,}.")
    return Matrix(X, labels, list(range(1, X.shape[0] + 1)))


def _arrays(source: Source) -> dict[str, np.ndarray | sparse.csr_array]:
    """Load the arrays of a .npy or .npz file, by their names in lower case. A lone matrix is "x"."""
    with source.seekable() as file:
        if source.head.startswith(b"PK"):
            source.archive(file)
            file.seek(0)
        try:
            loaded = np.load(file, allow_pickle=False)
            if isinstance(loaded, np.ndarray):
                arrays = {"x": loaded}
            elif {"format", "shape", "data"} <= set(loaded):
                file.seek(0)
                arrays = {"x": sparse.load_npz(file)} | ({"y": loaded["y"]} if "y" in loaded else {})
                if hasattr(arrays["x"], "check_format"):
                    arrays["x"].check_format()
            else:
                arrays = {key.lower(): np.asarray(loaded[key]) for key in loaded}
        except (ValueError, KeyError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
            raise source.error(f"NumPy cannot read it ({error}). Save arrays of numbers or str.") from error
    source.check_size(8 * max((array.shape[0] for array in arrays.values() if array.ndim), default=0))
    return {
        key: sparse.csr_array(array) if sparse.issparse(array) else array for key, array in arrays.items()
    }


def _read_labels(path: str) -> list[object]:
    """Read each row's labels from a file of their own: an array, or a text with a line for each row."""
    with open_source(path, TableOptions()) as source:
        if not source.head.startswith((b"\x93NUMPY", b"PK\x03\x04")):
            return [line.strip() for line in source.lines()]
        arrays = _arrays(source)
        if len(arrays) != 1:
            raise source.error(f"Expected one array of labels. It holds {listing(arrays)}.")
        return _label_cells(source, *arrays.values())


def _label_cells(source: Source, y: np.ndarray | sparse.csr_array) -> list[object]:
    """Turn an array of labels into a cell for each row: its label, or an indicator's list of columns."""
    if not sparse.issparse(y) and y.ndim and y.shape[1:] in ((), (1,)):
        if y.dtype.kind == "S":
            y = np.char.decode(y, "utf-8", "replace")
        return list(y.ravel().tolist())
    if y.ndim != 2 or y.dtype.kind not in "biuf" or not np.isin(sparse.csr_array(y).data, (0, 1)).all():
        raise source.error("The labels must be one for each row, or a matrix of zeros and ones.")
    marks = sparse.csr_array(y != 0)
    return [marks.indices[start:end].tolist() for start, end in pairwise(marks.indptr)]
