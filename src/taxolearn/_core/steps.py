"""How a linear method accounts for an answer."""

from typing import NamedTuple

import numpy as np


class Step(NamedTuple):
    """One classifier on the way to a label. Its margin is the bias plus the contributions."""

    labels: np.ndarray  # the numbers of the labels that it speaks for
    margin: float
    bias: float
    contributions: np.ndarray  # one for each entry of the row
