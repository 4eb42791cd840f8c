"""Made-up coding projects, and people who know the true labels."""

import json
import tempfile
from pathlib import Path

import pandas as pd
from support import grid_taxonomy, topic_texts

from taxolearn import Project, Taxonomy

GRID = grid_taxonomy(4, 5)
TAXONOMY = Taxonomy(
    {node: GRID.parents(node) for node in GRID},
    names={node: f"Kind {node[1:]}" for node in GRID},
    synonyms={"g2.3": ["wheelwright"]},
    descriptions={"g1.2": "What the second kind covers"},
)


def frame(**columns):
    return pd.DataFrame(columns)


def taught(folder, n_rows=600, noise=0.2, **settings):
    """Create a project with a batch of examples."""
    project = Project.create(folder, TAXONOMY, preset="fast", **settings)
    texts, labels = topic_texts(n_rows, noise=noise)
    project.add(frame(text=texts, label=labels), batch="examples")
    return project


def add_work(project, name, n_rows, noise=0.2, seed=1):
    """Add a batch of rows to code, and return the true label of each id."""
    texts, labels = topic_texts(n_rows, noise=noise, seed=seed)
    ids = [f"{name}-{number}" for number in range(n_rows)]
    project.add(frame(id=ids, text=texts), batch=name)
    return dict(zip(ids, labels, strict=True))


def exported_lines(project, **options):
    """Return the lines of an export, as dicts."""
    with tempfile.TemporaryDirectory() as scratch:
        project.export(path := Path(scratch, "rows.jsonl"), **options)
        return list(map(json.loads, path.read_bytes().splitlines()))


def exported(project, **options):
    """Return the lines of an export, by their ids."""
    return {row["id"]: row for row in exported_lines(project, **options)}


def sheet(project, **options):
    """Return an export as a frame, indexed by its ids."""
    return pd.DataFrame(exported_lines(project, **options)).set_index("id", drop=False).rename_axis(None)


def certificate(project, batch="may"):
    return project.status(batch=batch, shares=False).batches[0].certificate


def answers(project, *ids):
    """Return the label and the source of each of these rows."""
    rows = exported(project)
    return [(rows[id]["label"], rows[id]["source"]) for id in ids]


def code(project, truth, *reasons, by="first"):
    """Code the queued rows that have one of these reasons, and return their number."""
    ids = [id for id, row in exported(project, queue=True).items() if row["reason"] in reasons]
    if ids:
        project.label(frame(id=ids, label=[truth[id] for id in ids]), by=by)
    return len(ids)


def dump(project):
    """Return all that the database holds, by table."""
    with project._store.reading() as db:
        tables = db.column("SELECT name FROM sqlite_schema WHERE rootpage AND type = 'table'")
        tables.remove("leases")  # which hold the time
        return {table: db.execute(f"SELECT * FROM {table}").fetchall() for table in tables}
