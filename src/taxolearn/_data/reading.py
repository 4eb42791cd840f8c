"""What reading a training file settled, so that later files are read in the same way."""

from dataclasses import dataclass, field

from taxolearn._data.options import DataOptions


@dataclass(frozen=True)
class Reading:
    """The format, label columns and options with which the training file was read."""

    format: str = "table"  # or "lines", "libsvm" or "numpy"
    label: tuple[str, ...] = ("label",)  # the columns; several are levels. A matrix from memory has none
    label_sep: str | None = "|"  # None leaves it to each file
    path_sep: str | None = None
    unlabelled: str = "keep"
    drop_zero: bool = False  # LIBSVM's feature 0 is a document number
    options: dict[str, str | int] = field(default_factory=dict)  # defaults for DataOptions, such as decimal

    @property
    def defaults(self) -> DataOptions:
        """The options for reading later files, where the user gives no others."""
        return DataOptions(**DataOptions.among(self.options))
