"""Each screen, in a real browser."""

import re
from pathlib import Path

import pytest
from playwright.sync_api import expect
from projects import answers, code, frame, taught
from serving import MARKUP, serving
from support import topic_texts

from taxolearn import Project

expect.set_options(timeout=30_000)


def sign_in(page, port, token=None):
    page.goto(f"http://127.0.0.1:{port}/")
    if token:
        page.fill("#token", token)
    page.fill("#name", "first")
    page.keyboard.press("Enter")


def on_desk(page):
    return page.inner_text("#others dd")


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def assert_fits_a_phone(page):
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert page.locator("img").count() == 0


@pytest.fixture
def waiting(folder):
    """A project with eight rows for people."""
    project = taught("project", n_rows=100)
    texts = [f"group1w0 {MARKUP} {'x' * 60}{number}" for number in range(8)]
    project.add(frame(id=list("abcdefgh"), text=texts, **{MARKUP: MARKUP}), batch=MARKUP)
    project.rules(frame(phrase=["img"], review=["yes"]))
    project.run()
    return project


def test_reviewing_by_keyboard_and_correcting_from_the_history(waiting, page):
    with serving(waiting, Project.review) as port:
        sign_in(page, port)
        expect(page.locator("#inputs")).to_contain_text(MARKUP)
        expect(page.locator("#nearest li").first).to_contain_text("group1w0")
        assert page.locator("#suggestions :focus, #suggestions [aria-pressed=true]").count() == 0
        assert_fits_a_phone(page)
        expected = {}

        def decide(label, typed, *keys):
            expect(page.locator("#saving")).not_to_contain_text("not yet")
            expect(page.locator("#desk")).to_be_visible()
            codes = page.locator("#suggestions .code").all_inner_texts()
            expected[on_desk(page)] = "|".join(sorted(label.format(*codes).split()))
            page.keyboard.type(typed)
            press(page, *keys)
            expect(page.locator("#left")).to_contain_text(f"{len(expected)} done here")

        decide("{0}", "1")
        press(page, "u")
        assert on_desk(page) in expected
        decide("{1}", "nsure\n", "ArrowDown", "ArrowDown", "Enter")
        decide("g2.3", "/wheelw\n")
        decide("{0} {2}", "m1232\n")
        press(page, "m")
        refused = on_desk(page)
        decide("g0.0", "ctoo vague\n")
        expected[refused] = "cannot be coded"
        skipped = on_desk(page)
        press(page, "s")
        for _ in range(3):
            decide("{0}", "1")
        page.click("#unskip")
        expect(page.locator("#others dd").first).to_have_text(skipped)
        assert answers(waiting, *expected) == [(label, "person") for label in expected.values()]

        page.keyboard.type("h")
        expect(page.locator("#entries > li").first).to_be_visible()
        page.keyboard.type("/vague")
        expect(page.locator("#entries > li")).to_have_text(
            [re.compile("cannot be coded by first.*too vague")]
        )
        assert_fits_a_phone(page)
        page.evaluate("clicks = 0, addEventListener('click', () => clicks++)")
        press(page, "Enter", "Enter")
        expect(page.locator("#left")).to_have_text("Correcting a row")
        assert page.evaluate("clicks") == 1
        page.keyboard.type("/g3.4\n")
        expect(page.locator("#entries .trail li")).to_have_count(2)
        assert answers(waiting, refused) == [("g3.4", "person")]


def test_decisions_outlast_a_lost_answer_a_dead_network_and_a_reload(waiting, page):
    with serving(waiting, Project.review, token="secret") as port:
        sign_in(page, port, token="secret")
        expect(page.locator("#desk")).to_be_visible()
        before, ids = waiting.status().decisions, []
        page.route("**/decide", lambda route: (route.fetch(), route.abort()))
        for _ in range(3):
            ids.append(on_desk(page))
            press(page, "1")
        expect(page.locator("#fault")).to_contain_text("kept in this browser")
        expect(page.locator("#saving")).to_have_text("3 not yet saved")
        assert waiting.status().decisions == before + 1
        page.unroute_all(behavior="wait")
        page.reload()
        expect(page.locator("#saving")).to_have_text("All saved")
        expect(page.locator("#desk")).to_be_visible()
        assert waiting.status().decisions == before + 3
        assert {source for _, source in answers(waiting, *ids)} == {"person"}
        assert on_desk(page) not in ids

        waiting.erase(on_desk(page))
        press(page, "1")
        expect(page.locator("#refused")).to_contain_text("No row has the id")


def test_a_batch_from_upload_to_certificate_and_its_quality(folder, page):
    project = taught("project", noise=0.1)
    project.add(frame(id=["odd"], text=["leaf1x2w0 leaf1x2w1 leaf1x2w2"], label=["g3.3"]))
    texts, labels = topic_texts(600, noise=0.1, seed=1)
    frame(id=range(600), Answer=texts).to_csv("may.csv", index=False)
    with serving(project, Project.review) as port:
        sign_in(page, port)
        expect(page.locator("#idle")).to_contain_text("Nothing is waiting")
        press(page, "b")
        page.set_input_files("#file", "may.csv")
        expect(page.locator("#reading")).to_contain_text("'text'")
        expect(page.locator("#add")).to_be_disabled()
        page.select_option("[name=text]", "Answer")
        expect(page.locator("#preview th")).to_have_text(["id id", "Answer input"])
        assert_fits_a_phone(page)
        page.click("#add")
        expect(page.locator("#news")).to_contain_text("600 rows to code")
        press(page, "g")
        may = page.locator("#batch-list section").first
        expect(may).to_contain_text("provisional until")
        code(project, {str(id): label for id, label in enumerate(labels)}, "audit", "review")
        page.click("#run")
        expect(may).to_contain_text("Certified: with 90% confidence")
        with page.expect_download() as download:
            may.get_by_text("Download CSV").click()
        assert Path(download.value.path()).read_text().count("\n") == 601

        project.decide("0", "g0.0", by="second")
        project.decide("0", "g0.0", by="third")
        press(page, "q")
        expect(page.locator("#by-batch tbody tr").first).to_contain_text("certified")
        expect(page.locator("#shares li").first).to_contain_text(re.compile(r"% to \d"))
        expect(page.locator("#agreement")).to_contain_text("second and third1100%")
        assert_fits_a_phone(page)
        odd = page.locator("#suspects li:has-text('Keep g3.3'):has-text('Change to g1.2')")
        odd.get_by_text("Change to").click()
        expect(odd).to_have_count(0)
        assert answers(project, "odd") == [("g1.2", "person")]
