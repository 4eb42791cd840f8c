import pytest
from serving import MARKUP
from support import grid_taxonomy, topic_texts

from taxolearn import Taxonomy, TextClassifier

UNTAUGHT = {"g4": [], "g4.0": ["g4"]}


@pytest.fixture(scope="session")
def model_path(tmp_path_factory):
    grid = grid_taxonomy(4, 5)
    taxonomy = Taxonomy(
        {node: grid.parents(node) for node in grid} | UNTAUGHT, names={"g1": "One", "g1.2": MARKUP}
    )
    path = tmp_path_factory.mktemp("server") / "topics.model"
    TextClassifier(taxonomy, keep_texts=True).fit(*topic_texts(2000)).save(path)
    return path
