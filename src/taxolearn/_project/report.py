"""A batch's report for the auditors: one HTML file that needs nothing else, or a table of its shares."""

from dataclasses import astuple, fields
from datetime import datetime
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from taxolearn import __version__
from taxolearn._io.source import format_suffix
from taxolearn._io.writer import ENDINGS, write_table
from taxolearn._project.coders import records
from taxolearn._project.exchange.overwriting import check_target
from taxolearn._project.facts import ProjectBatch
from taxolearn._project.shares import batch_shares
from taxolearn._project.sources.rules import with_records
from taxolearn._project.status import batch_status
from taxolearn._project.store import audits, batches, catalogue, opinions
from taxolearn._project.store.database import Database
from taxolearn._project.store.folder import Store
from taxolearn._runtime.atomic import Place, replacing
from taxolearn._runtime.errors import InputError
from taxolearn._trust.shares import Share

_MOST_LEVELS = 8


def write_report(store: Store, target: Place, name: str, level: int | None) -> None:
    """Write a batch's report: an HTML page if the target ends so, and otherwise a table of its shares."""
    columns = [each.name for each in fields(Share)]
    if format_suffix(target) not in (".html", ".htm", *ENDINGS):
        raise InputError("End the name in .html for the report, or in .csv or .xlsx for its shares alone.")
    check_target(store, target, columns)
    with store.reading() as db:
        batch = batches.find_batch(db, name)
        if Path(target).suffix.lower() not in (".html", ".htm"):
            with write_table(target, columns) as write:
                write(map(astuple, batch_shares(db, batch, level)))
            return
        page = _page(db, batch, level, store.folder.resolve().name)
    with replacing(target) as draft:
        draft.write_text(page, encoding="utf-8", errors="replace")


def _page(db: Database, batch: ProjectBatch, level: int | None, project: str) -> str:
    """Render a batch's report as HTML."""
    pages = Environment(
        loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    pages.filters |= {
        "percent": "{:.1%}".format,
        "number": "{:,}".format,
        "target": lambda x: f"{100 * x:g}%",
    }
    rounds, revisions = audits.rounds(db, batch.id), catalogue.revisions(db)
    rule_sets = dict.fromkeys(each.rule_set for each in rounds if each.rule_set)
    return pages.get_template("report.html").render(
        project=project,
        date=datetime.now().astimezone().strftime("%Y-%m-%d %H:%M %Z"),
        version=__version__,
        batch=batch_status(db, batch),
        weight=batch.upload.weight,
        rounds=rounds,
        was_upgraded=catalogue.migration(db) is not None,
        advisers=opinions.advisers(db, batch.id),
        models=catalogue.trained_models_by_number(db),
        revisions=revisions,
        rule_sets={number: with_records(db, catalogue.rules(db, number)) for number in rule_sets},
        coders=records(db),
        levels=_levels(db, batch, level),
    )


def _levels(db: Database, batch: ProjectBatch, level: int | None) -> dict[str, list[Share]]:
    """Return the shares at one level, or else at each level above the codes and for the codes themselves."""
    if level is not None:
        return {f"Level {level}": batch_shares(db, batch, level)}
    taxonomy, as_coded = catalogue.taxonomy(db), batch_shares(db, batch)
    depth = max((len(taxonomy.path(each.label)) for each in as_coded if each.label in taxonomy), default=1)
    above = {f"Level {at}": batch_shares(db, batch, at) for at in range(1, min(depth, _MOST_LEVELS))}
    return above | {"As coded": as_coded}
