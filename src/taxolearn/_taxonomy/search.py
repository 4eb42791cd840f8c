"""Finding categories by their codes, their own texts, and rows that were coded with them.

No language is assumed. Two words fit as far as they start alike, so "plumber" finds "plumbing", and a word
also fits inside a longer one. Scripts without spaces are cut into pairs of characters. A category's fit
spreads to those below it, beside it and like it, since the right one often lacks the very word.
"""

from __future__ import annotations

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from os.path import commonprefix

import numpy as np
from scipy import sparse

from taxolearn._taxonomy.taxonomy import Taxonomy

CodedRow = tuple[str, Sequence[str]]  # a text and its labels

# These were chosen on the training rows of NAICS; see benchmarks/coding.py.
_NAME, _SYNONYM, _ROW, _DEFINITION = 3.0, 2.0, 1.0, 0.5  # what a word counts for, by the text that it is in
_WHOLE_TEXT = 8.0  # and how many times more, if the text has no words but those of the query
_SATURATION = 5.0  # the count at which a category is half sure to be meant
_FROM_PARENT, _FROM_SIBLINGS, _FROM_ALIKE = 0.3, 0.01, 0.1  # the parts of their fits that a category gets
_AS_PARENT = 0.01  # a category with subcategories is seldom the answer, unless rows are coded with it
_INSIDE = 0.3  # the likeness of a word to a longer one that holds it
# How much the row in hand can raise a result: for a word from the row, and for one that rephrases it.
_NARROWING, _REPHRASING = 100.0, 1.0
_RELATED_WITHIN = 10  # categories that do not have the words themselves are listed only this high up

_STEM = 4  # letters that two words must share, unless the query's word is shorter
_MOST_WORDS, _QUOTED_CHARACTERS = 12, 160

_LAST = "\U0010ffff"  # sorts after any character
_ACCENTS = re.compile("[\u0300-\u036f\u0591-\u05c7\u0610-\u061a\u0640\u064b-\u065f\u0670\u00ad\u200c\u200d]")
_PLAIN_LETTERS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"})
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30fa\u30fc\u3400-\u9fff\uac00-\ud7a3"
_INDIC = "\u0900-\u0963\u0966-\u0dff"  # their vowel signs are no letters to `re`
_ASCII_WORD = re.compile("[a-z0-9]+")
_WORD = re.compile(rf"([{_UNSPACED}]+)|((?:[^\W_{_UNSPACED}]|[{_INDIC}])+)")


@dataclass(frozen=True)
class Category:
    """A node of a taxonomy, with what a person needs to judge it and to walk on from it."""

    id: str
    name: str = ""
    path: tuple[str, ...] = ()  # the names above it, from the top
    description: str = ""
    is_leaf: bool = True
    above: tuple[str, ...] = ()  # the ids that go with `path`
    found_by: str = ""  # the synonym or coded row that fitted a search
    is_related: bool = False  # it did not fit the search itself, but is like those that did

    @classmethod
    def of(cls, taxonomy: Taxonomy, node: str) -> Category:
        """Describe a node of the taxonomy. One that it lacks gets only its id."""
        if node not in taxonomy:
            return cls(node)
        above = taxonomy.path(node)[:-1]
        path = tuple(taxonomy.name(each) or each for each in above)
        is_leaf = not taxonomy.children(node)
        return cls(node, taxonomy.name(node), path, taxonomy.description(node), is_leaf, above)

    def __str__(self) -> str:
        parts = [self.id, self.name]
        if not self.is_leaf:
            parts.append("(has subcategories)")
        if self.is_related:
            parts.append("(related)")
        if self.found_by:
            parts.append(f"“{self.found_by}”")
        return " ".join(filter(None, parts))


def plain(text: str) -> str:
    """Normalize a text for searching: lower case, no accents, and no wide characters."""
    if text.isascii():
        return text.lower()
    bare = _ACCENTS.sub("", unicodedata.normalize("NFKD", text.casefold()))
    return unicodedata.normalize("NFC", bare).lower().translate(_PLAIN_LETTERS)


def search_words(text: str) -> list[str]:
    """Cut a text into plain words, each once. A full-text index of these serves any script."""
    if text.isascii():
        return list(dict.fromkeys(_ASCII_WORD.findall(text.lower())))
    words: list[str] = []
    for run, word in _WORD.findall(plain(text)):
        if len(run) > 1:  # of a script without spaces
            words += [first + second for first, second in pairwise(run)]
        else:
            words.append(word or run)
    return list(dict.fromkeys(words))


def stems(word: str) -> tuple[str, str]:
    """Return the prefix that a word must have to match `word`, and a shorter whole word that matches too.

    The second is "car" for "cars".
    """
    short = word[: _STEM - 1] if len(word) <= _STEM + 1 else word
    return word[: max(_STEM, (len(word) + 1) // 2)], short


@dataclass(frozen=True)
class _Text:
    """A searchable text of a category: its name, id, synonym or definition, or a row coded with it."""

    text: str
    node: int  # the position of the category that it speaks of
    weight: float
    is_quoted: bool = False  # a result shows its name and definition anyway


class _WordIndex:
    """An inverted index that scores how well a word matches each of many texts."""

    def __init__(self, texts: list[_Text]) -> None:
        cut = [search_words(each.text) for each in texts]
        self.texts = texts
        self.nodes = np.array([each.node for each in texts], dtype=np.intp)
        self.lengths = lengths = np.array([len(words) for words in cut], dtype=np.intp)
        # A word says more about a short text than about a long one.
        self.weights = np.array([each.weight for each in texts]) / np.sqrt(np.maximum(lengths, 1))
        self._words = sorted({word for words in cut for word in words})
        self._joined = " ".join(self._words)
        self._starts = np.cumsum([0, *(len(word) + 1 for word in self._words)])
        numbers = {word: number for number, word in enumerate(self._words)}
        found = np.array([numbers[word] for words in cut for word in words], dtype=np.intp)
        places = found, np.repeat(np.arange(len(texts)), lengths)
        self._postings = sparse.csr_array((np.ones(len(found), bool), places), (len(numbers), len(texts)))

    def fit(self, word: str) -> np.ndarray:
        """Score each text from 0 to 1, by how similar its closest word is to `word`."""
        similar, best = self._similar_words(word), np.zeros(len(self.texts))
        postings = self._postings[np.fromiter(similar, np.intp)]
        np.maximum.at(best, postings.indices, np.repeat(list(similar.values()), np.diff(postings.indptr)))
        return best

    def words_by_node(self, n_nodes: int) -> sparse.csr_array:
        """Count the texts of each category that have each word."""
        places = self.nodes, np.arange(len(self.texts))
        return (
            sparse.csr_array((np.ones(len(self.texts)), places), (n_nodes, len(self.texts)))
            @ self._postings.T
        )

    def _similar_words(self, word: str) -> dict[int, float]:
        """Return the similarity to `word` of each indexed word that holds it or starts like it, by number."""
        similar = {}
        if len(word) >= _STEM or re.match(f"[{_UNSPACED}]", word):
            inside = [match.start() for match in re.finditer(re.escape(word), self._joined)]
            similar = dict.fromkeys((np.searchsorted(self._starts, inside, "right") - 1).tolist(), _INSIDE)
        start, short = stems(word)
        prefixed = range(bisect_left(self._words, start), bisect_left(self._words, start + _LAST))
        for number in (*prefixed, *range(bisect_left(self._words, short), bisect_right(self._words, short))):
            other = self._words[number]
            shared = len(commonprefix([word, other]))  # noqa: RUF071 (these are no paths)
            similar[number] = (2 * shared / (len(word) + len(other))) ** 3
        return similar


class CategorySearch:
    """One search over a taxonomy's codes, names, synonyms and definitions, and over any `coded` rows."""

    def __init__(self, taxonomy: Taxonomy, coded: Iterable[CodedRow] = ()) -> None:
        self._taxonomy, self._ids = taxonomy, taxonomy.ids
        self._codes = sorted(
            (_bare_code(code), at)
            for at, node in enumerate(self._ids)
            for code in (node, *taxonomy.alt_ids(node))
        )
        self._named: dict[str, list[int]] = {}
        for at, node in enumerate(self._ids):
            self._named.setdefault(_bare_name(taxonomy.name(node)), []).append(at)
        self._own, self._coded = _WordIndex(_category_texts(taxonomy)), self._index_rows(coded)
        self._is_leaf = np.array([not taxonomy.children(node) for node in self._ids])
        self._n_rows = np.bincount(self._coded.nodes, minlength=len(taxonomy))
        links = [
            (at, taxonomy.index(up)) for at, node in enumerate(self._ids) for up in taxonomy.parents(node)
        ]
        places = np.array(links, dtype=np.intp).reshape(-1, 2).T
        self._parents = sparse.csr_array((np.ones(len(links)), tuple(places)), (len(taxonomy),) * 2)
        counts = [index.words_by_node(len(taxonomy)) for index in (self._own, self._coded)]
        self._profiles = _tf_idf(sparse.hstack(counts, format="csr"))

    def find(
        self, query: str, n: int, *, skip: int = 0, context: str = "", coded: Iterable[CodedRow] | None = None
    ) -> list[Category]:
        """Return the `n` categories that best match a query, after the first `skip`.

        First come a whole code, a whole name and the codes that start with the query, and then the rest.
        `context` is the text that is being coded, which helps to order those. A caller with more rows than
        memory holds passes as `coded` those that share `stems` with the query. They are then searched in
        place of the constructor's, which only tell what each category is like.
        """
        words = search_words(query)[:_MOST_WORDS]
        indexes = [self._own, self._coded if coded is None else self._index_rows(coded)]
        fits = [[index.fit(word) for word in words] for index in indexes]
        direct = self._word_scores(indexes, fits)
        if words:  # a text with all the words counts again, and most if it has no others
            together = [
                [np.min(of_index, axis=0) * np.where(index.lengths > len(words), 1, _WHOLE_TEXT)]
                for index, of_index in zip(indexes, fits, strict=True)
            ]
            direct += len(words) * self._word_scores(indexes, together)
        is_answer = self._is_leaf | (self._n_rows > 0)
        is_answer[indexes[1].nodes] = True
        scores = self._spread(direct) * np.where(is_answer, 1, _AS_PARENT)
        ranked = self._rank(scores, direct, words, search_words(context))
        literal = self._exact_matches(query, is_answer, skip + n)
        chosen = list(dict.fromkeys([*literal, *ranked[: skip + n].tolist()]))[skip : skip + n]
        return [
            replace(
                Category.of(self._taxonomy, self._ids[at]),
                found_by=_matching_text(at, indexes, fits),
                is_related=at not in literal and not direct[at],
            )
            for at in chosen
        ]

    def _index_rows(self, coded: Iterable[CodedRow]) -> _WordIndex:
        """Index coded rows, each as a text of every category that it is labelled with."""
        taxonomy = self._taxonomy
        pairs = ((text, label) for text, labels in coded for label in labels if label in taxonomy)
        return _WordIndex([_Text(text, taxonomy.index(label), _ROW, True) for text, label in pairs])

    def _exact_matches(self, query: str, is_answer: np.ndarray, n: int) -> list[int]:
        """Return the positions of up to `n` categories whose name is the query, or whose code starts with it.

        Of two categories with the query as their name, the one to code with comes first.
        """
        code, name = _bare_code(query), _bare_name(query)
        if not code:
            return []
        prefixed = self._codes[bisect_left(self._codes, (code,)) : bisect_left(self._codes, (code + _LAST,))]
        whole = [at for each, at in prefixed if each == code]
        whole.sort(key=lambda at: self._ids[at] != query.strip())  # "4.1" before "41"
        named = sorted(self._named.get(name, ()) if name else (), key=lambda at: not is_answer[at])
        return list(dict.fromkeys([*whole, *named, *(at for _, at in prefixed)]))[:n]

    def _word_scores(self, indexes: list[_WordIndex], fits: list[list[np.ndarray]]) -> np.ndarray:
        """Score each category by how well its own texts match the words. A rare word counts more."""
        n_nodes = len(self._ids)
        total = np.zeros(n_nodes)
        for of_word in zip(*fits, strict=True):
            count = np.zeros(n_nodes)
            for index, fit in zip(indexes, of_word, strict=True):
                count += np.bincount(index.nodes, fit * index.weights, n_nodes)
            count /= (1 + self._n_rows) ** 0.25  # a large category has many words by chance
            total += np.log1p(n_nodes / (1 + np.count_nonzero(count))) * count / (count + _SATURATION)
        return total

    def _spread(self, scores: np.ndarray) -> np.ndarray:
        """Add to each category's score a part of those of its ancestors, siblings and similar categories."""
        parents = self._parents
        above = parents @ scores
        of_children = parents.T @ scores
        beside = parents @ (of_children + parents @ (parents.T @ of_children))  # cousins too
        alike = self._profiles @ (self._profiles.T @ scores) - scores
        spread = _FROM_PARENT * (above + parents @ above) + _FROM_SIBLINGS * beside + _FROM_ALIKE * alike
        return scores + spread

    def _rank(
        self, scores: np.ndarray, direct: np.ndarray, words: list[str], context: list[str]
    ) -> np.ndarray:
        """Return the positions of the results, best first, raising those that match the row being coded."""
        best = np.argsort(-scores, kind="stable")
        first = best[direct[best] > 0][:1]  # rests on the query alone, since the row's words may mislead
        indexes, others = [self._own, self._coded], [word for word in context if word not in words]
        fits = [[index.fit(word) for word in others[:_MOST_WORDS]] for index in indexes]
        hints = self._spread(self._word_scores(indexes, fits))
        if hints.max() > 0:
            is_from_row = all(any(other.startswith(word) for other in context) for word in words)
            weight = _NARROWING if is_from_row else _REPHRASING
            best = np.argsort(-scores * (1 + weight * (hints / hints.max()) ** 1.5), kind="stable")
        best = np.concatenate([first, best[~np.isin(best, first)]])
        is_high = np.arange(len(best)) < _RELATED_WITHIN
        return best[(direct[best] > 0) | (is_high & (scores[best] > 0))]


def _category_texts(taxonomy: Taxonomy) -> list[_Text]:
    """List the name, id, synonyms and definition of every category, each with its weight in a search."""
    texts = []
    for at, node in enumerate(taxonomy):
        texts.append(_Text(taxonomy.name(node), at, _NAME))
        texts.append(_Text(node, at, _DEFINITION if taxonomy.name(node) else _NAME))
        texts += [_Text(synonym, at, _SYNONYM, True) for synonym in taxonomy.synonyms(node)]
        texts.append(_Text(taxonomy.description(node), at, _DEFINITION))
    return [each for each in texts if each.text]


def _tf_idf(counts: sparse.csr_array) -> sparse.csr_array:
    """Weight counts of categories by words with TF-IDF, in rows of unit length."""
    n_nodes, n_words = counts.shape
    rarity = 1 + np.log((1 + n_nodes) / (1 + np.bincount(counts.indices, minlength=n_words)))
    values = (1 + np.log(counts.data)) * rarity[counts.indices]
    rows = np.repeat(np.arange(n_nodes), np.diff(counts.indptr))
    values /= np.sqrt(np.bincount(rows, values**2, n_nodes))[rows]
    return sparse.csr_array((values, counts.indices, counts.indptr), counts.shape)


def _matching_text(node: int, indexes: list[_WordIndex], fits: list[list[np.ndarray]]) -> str:
    """Return the synonym or coded row of a category that best matches the query.

    Return "" if its name or definition matches better, since a result shows those anyway.
    """
    best, quote = (0.0, 0.0), ""
    for index, of_words in zip(indexes, fits, strict=True):
        own = np.flatnonzero(index.nodes == node)
        if len(own) and of_words:
            fit = np.sum([each[own] for each in of_words], axis=0)
            at = np.lexsort((index.weights[own], fit))[-1]
            if fit[at] and (fit[at], index.weights[own[at]]) > best:
                best, text = (fit[at], index.weights[own[at]]), index.texts[own[at]]
                quote = text.text[:_QUOTED_CHARACTERS] if text.is_quoted else ""
    return quote


def _bare_name(name: str) -> str:
    """Reduce a name to its words, without case, accents or punctuation."""
    return " ".join(run or word for run, word in _WORD.findall(plain(name)))


def _bare_code(code: str) -> str:
    """Drop a code's case, spaces, dots and dashes, as people do who type "A01.1" or "11-1011"."""
    return re.sub(r"[\s.\-]", "", plain(code))
