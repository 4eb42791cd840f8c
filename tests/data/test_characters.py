"""The compiled folding of texts, against Python's own."""

import random
import re
import sys
import unicodedata

import numpy as np
import pytest

from taxolearn._data.characters import LETTER, _kind, characters
from taxolearn._data.texts import Texts

SIGNS = re.compile(r"(?<=[a-z])(\+\+?|#)(?![^\W\d]|[+#])")
TRICKY = "aZcC++##_1 \0ÉéßİǰΣςＣ＋½ﬁ\u0301\u0323\u1100\u1161\u11a8가\u09c7\u09be大😀\U0001d400\U00010400"


def twin(texts):
    joined = "".join(unicodedata.normalize("NFKC", text).casefold() + " " for text in texts)
    kinds = np.array(list(map(_kind, joined)))
    for sign in SIGNS.finditer(joined):
        kinds[sign.start() : sign.end()] = LETTER
    return list(map(ord, joined)), kinds.tolist()


@pytest.mark.parametrize("form", [list, Texts.of])
def test_texts_fold_as_python_folds_them(form):
    rng = random.Random(0)
    anything = [x for x in map(chr, rng.sample(range(0x20000), 3000)) if unicodedata.category(x) != "Cs"]
    for _ in range(300):
        texts = [
            "".join(rng.choices(rng.choice([TRICKY, "ac+#É", anything]), k=rng.randint(0, 6)))
            for _ in range(5)
        ]
        found = characters(form(texts))
        assert (found.codes.tolist(), found.kinds.tolist()) == twin(texts), texts
        assert np.diff(found.starts).tolist() == [len(twin([text])[0]) for text in texts]


def test_every_pair_that_unicode_composes_is_folded_as_one():
    composed = (x for x in map(chr, range(sys.maxunicode)) if not unicodedata.is_normalized("NFD", x))
    texts = [unicodedata.normalize("NFD", character) for character in composed]
    assert characters(Texts.of(texts)).codes.tolist() == twin(texts)[0]
