import re
from pathlib import Path

import pandas as pd
import pytest
from playwright.sync_api import expect
from projects import add_work, code, frame, taught
from screens import arrive, assert_fits_a_phone
from serving import MARKUP, serving
from support import run, topic_texts

from taxolearn import Project


def text_of(path):
    return " ".join(
        re.sub(r"<style>.*</style>|<[^>]*>", " ", Path(path).read_text("utf-8"), flags=re.S).split()
    )


@pytest.mark.parametrize(("measure", "other"), [("precision", "accuracy"), ("accuracy", "precision")])
def test_a_report_says_what_was_certified(folder, measure, other):
    project = taught("project", noise=0.1, **{measure: 0.9})
    texts, labels = topic_texts(600, noise=0.1, seed=1)
    project.add(frame(id=range(600), text=texts), batch="may")
    project.rules(frame(phrase=[f"{MARKUP} rare"], label=["g0.0"]))
    project.run()
    project.report("early.html", batch="may")
    assert "No certificate" in text_of("early.html")
    for _ in range(2):
        code(project, dict(zip(map(str, range(600)), labels, strict=True)), "audit", "review")
        project.run()
    run("project report project --batch may -o report.html")
    page, (batch,) = text_of("report.html"), project.status(batch="may").batches
    assert re.search(f"Certificate of (the whole batch's )?{measure}", page)
    assert other not in page.replace("promises no precision", "")
    assert f"The model {batch.sources['model']} " in page
    assert f"90% {batch.certificate.sample} {batch.certificate.errors} 0 {batch.certificate.rows} " in page
    assert "coding error only" in page
    assert "&lt;img" in page


def test_shares_are_weighted_at_any_level(project):
    project.add(frame(text=list("abc"), label=["g0.0", "g0.1", "g1.0"], w=[1, 2, 5]), batch="may", weight="w")
    project.report("report.html", batch="may")
    page = text_of("report.html")
    assert "g1 Kind 1 1 62.5% g0 Kind 0 2 37.5%" in page
    assert "g0.1 Kind 0.1 1 25.0%" in page
    assert "95% interval" not in page
    run("project report project --batch may --level 1 -o shares.csv")
    assert pd.read_csv("shares.csv").set_index("label")["share"].to_dict() == {"g1": 0.625, "g0": 0.375}
    assert "may" in run("project report project --batch june -o june.html", 1).output


def test_a_failed_audit_stays_on_the_report_and_the_page(folder, page):
    project = taught("project", noise=0.1)
    truth = add_work(project, "may", 600, noise=0.1)
    project.run()
    code(project, dict.fromkeys(truth, "g0.0"), "audit")
    project.run()
    project.report("report.html", batch="may")
    assert "audit 1: failed" in text_of("report.html")
    with serving(Project("project"), Project.review) as port:
        arrive(page, port)
        page.click("nav >> text=Batches")
        expect(page.locator("#batch-list")).to_contain_text("could not show 95% precision")
    page.goto(Path("report.html").absolute().as_uri())
    assert_fits_a_phone(page)
