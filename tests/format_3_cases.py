"""Small fitted estimators with the parts that are new in model format 3, and a project of store 2.

Running this file stores them in tests/release/VERSION, with what they answered. They are never stored again.
"""

import gzip
import json
import pickle
import shutil
import tempfile
from contextlib import chdir
from pathlib import Path
from unittest.mock import patch

import format_2_cases
import numpy as np
from projects import GRID, TAXONOMY, add_work, code, exported_lines, frame, taught
from release_cases import table, text_classifier, texts
from support import topic_texts
from toy_encoders import tiny_transformer

import taxolearn
from taxolearn import Taxonomy, TextClassifier
from taxolearn._methods.tree import learner

FOLDER = Path(__file__).with_name("release")
RULES = frame(phrase=["", "urgent"], pattern=[r"invoice \d+", ""], label=["g2.1", ""], review=["", "yes"])


def cascade():
    return TextClassifier(random_state=1).fit(*texts(1400, 0))


def encoder_cascade():
    """Its encoder is wide enough to be stored in 8 bits."""
    words, labels = texts(5200, 0)
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        encoder = tiny_transformer("bert", sorted(set(" ".join(words).split())), width=64)
        with patch("huggingface_hub.cached_assets_path", lambda *_: Path(folder)):
            model = text_classifier(encoder=encoder, fine_tune=True).fit(words, labels)
    object.__setattr__(model._model.features.embedding, "name", encoder)  # without the folder's path
    return model


def weights_in_bytes():
    with patch.object(learner, "_MANY_ROWS", 100):
        return TextClassifier(preset="fast").fit(*texts(400, 0))


def repeats():
    """Each text three times, so that known texts have a promise of their own."""
    words, labels = texts(200, 2)
    return text_classifier().fit(words * 3, labels * 3)


def advised():
    (words, labels), model = (
        texts(400, 1),
        text_classifier().fit({"text": texts(400, 0)[0]}, texts(400, 0)[1]),
    )
    return model.calibrate({"text": words, "old": labels}, labels, opinion="old")


def published():
    with tempfile.TemporaryDirectory() as folder:
        project = taught(Path(folder, "project"))
        project.rules(RULES)
        project.run()
        project.publish(Path(folder, "model"))
        return taxolearn.load(Path(folder, "model"))


def with_gaps():
    X = table(12, 2)[0]
    return X | {"title": ["", *X["title"][1:]]}


TEXTS = texts(12, 2)[0]
CASES = {
    "cascade": (cascade, texts(40, 2)[0]),
    "encoder-cascade": (encoder_cascade, texts(40, 2)[0]),
    "bytes": (weights_in_bytes, TEXTS),
    "repeats": (repeats, [*texts(200, 2)[0][:6], *texts(6, 3)[0]]),
    "gaps": (lambda: text_classifier().fit(*table(400, 0)), with_gaps()),
    "advised": (advised, {"text": TEXTS, "old": texts(12, 2)[1]}),
    "published": (published, [*topic_texts(600, noise=0.2)[0][:3], "Invoice 12", "urgent", *TEXTS]),
    "updated": (lambda: format_2_cases.updated(*texts(400, 0)), [*TEXTS, "quince jam"]),
    "migrated": (lambda: taxolearn.load(FOLDER / "0.2.0" / "second-stage.model"), TEXTS),
}


def answers(model, name):
    options = {"opinion": "old"} if name == "advised" else {}
    found = model.predict_frame(CASES[name][1], k=3, precision=0.8, ignore_drift=True, **options)
    columns = found.drop(columns="model_id").to_dict("list")
    return json.loads(
        json.dumps(columns | {"guaranteed": model.promise(0.8).guaranteed}, default=np.generic.item)
    )


def busy_project(folder):
    """Make a project with every kind of fact, and return the true labels of the batch in mid-audit."""
    project = taught(folder, precision=0.9)
    project.rules(RULES)
    may = add_work(project, "may", 500)
    project.run()
    while code(project, may, "audit", "review"):
        project.run()
    words, labels = topic_texts(500, noise=0.3, seed=2)
    ids = [f"june-{number}" for number in range(500)]
    project.add(
        frame(id=ids, text=words, old=labels, cost=range(500)), batch="june", opinion="old", weight="cost"
    )
    project.run()
    truth = dict(zip(ids, labels, strict=True))
    for card in project.next_rows("first", 10):
        last = project.decide(card.id, truth[card.id], by="first", note="a note", stamp=card.stamp)
    project.undo(last, by="first")
    project.skip(project.next_rows("second")[0].id, by="second", note="unclear")
    project.erase("may-7")
    project.add_user("lead", role="lead")
    nodes = {node: GRID.parents(node) for node in GRID if node != "g3.4"}
    revised = Taxonomy(nodes, names={node: TAXONOMY.name(node) for node in nodes})
    project.revise(revised, crosswalk=frame(old=["g3.4"], new=["g3.3"]))
    return project, {id: "g3.3" if label == "g3.4" else label for id, label in truth.items()}


def said(project):
    """Return what a project must go on saying."""
    batches = project.status(shares=False).batches
    return {
        "rows": exported_lines(project),
        "queue": exported_lines(project, queue=True),
        "certificates": {batch.name: batch.certificate.state for batch in batches},
        "users": [[user.name, user.role] for user in project.users()],
        "rules": [rule.condition for rule in project.rules()],
    }


def write_json(path, value):
    path.write_bytes(gzip.compress(json.dumps(value).encode(), mtime=0))


def store(folder):
    folder.mkdir()
    expected = {}
    for name, (fit, _) in CASES.items():
        (model := fit()).save(folder / f"{name}.model")
        expected[name] = answers(model, name)
        (folder / f"{name}.pickle.gz").write_bytes(gzip.compress(pickle.dumps(model), mtime=0))
    write_json(folder / "answers.json.gz", expected)
    with tempfile.TemporaryDirectory() as scratch:
        project, truth = busy_project(Path(scratch, "project"))
        write_json(folder / "project.json.gz", {"said": said(project), "truth": truth})
        shutil.make_archive(str(folder / "project"), "xztar", scratch, owner="root", group="root")


if __name__ == "__main__":
    store(FOLDER / taxolearn.__version__)
