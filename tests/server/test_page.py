import re

import pytest
from playwright.sync_api import expect
from serving import MARKUP, TEXT, serving

from taxolearn import Taxonomy, TextClassifier, load
from taxolearn._web.model import watching

expect.set_options(timeout=30_000)


@pytest.fixture
def served(model_path, tmp_path, page, monkeypatch):
    """The page is open, with an answer on it. Yields the model's file."""
    monkeypatch.setattr(watching, "POLL_SECONDS", 0.05)
    (path := tmp_path / "served.model").write_bytes(model_path.read_bytes())
    with serving(path, examples=True) as port:
        page.goto(f"http://127.0.0.1:{port}/")
        page.fill("textarea", TEXT)
        expect(page.locator("#suggestions .row").first).to_contain_text("g1.2")
        yield path


def test_the_page_in_a_browser(model_path, page):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    with serving(model_path, token="secret") as port:
        page.goto(address := f"http://127.0.0.1:{port}/")
        expect(page.locator("#token")).to_be_focused()
        page.fill("#token", "wrong")
        page.press("#token", "Enter")
        expect(page.locator("#error")).to_have_text("That token is wrong.")
        page.fill("#token", "secret")
        page.press("#token", "Enter")
        page.fill("textarea", TEXT)
        assert re.fullmatch(
            rf"\d+\.\d%\s*{re.escape(MARKUP)} g1.2\s*One", page.inner_text("#suggestions .row")
        )
        assert page.inner_text("#decision .action") == "Accept"
        assert page.inner_text("#steps .for bdi") in TEXT
        page.click("#tree summary:has-text('One')")
        assert page.inner_text("#tree .leaf >> nth=2") == f"{MARKUP} g1.2"
    assert page.locator("img").count() == 0
    assert all(url.startswith(address) for url in requests)


def test_answers_keep_within_a_branch_until_the_model_is_swapped_for_one_without_it(served, page):
    page.click("#tree summary:has-text('g3') .keep")
    expect(page.locator("#suggestions .row")).to_have_text([re.compile(r"g3\.")] * 5)
    expect(page.locator("#steps")).to_be_hidden()
    page.click("#tree summary:has-text('g2') .keep")
    expect(page.locator("#suggestions .row")).to_have_text([re.compile(r"g2\.")] * 5)
    expect(page.locator("#tree summary:has-text('g4') .keep")).to_have_count(0)
    page.click("#within button")
    expect(page.locator("#suggestions .row").first).to_contain_text("g1.2")

    page.click("#tree summary:has-text('g3') .keep")
    columns = {"title": ["red pear", "iron saw"], "text": ["fruit", "tool"]}
    taxonomy = Taxonomy.from_edges([("shop", "pears"), ("shop", "saws")])
    TextClassifier(taxonomy, calibrated=False).fit(columns, ["pears", "saws"]).save(served)
    page.fill("[name=title]", "iron saw")
    expect(page.locator("#suggestions .row").first).to_contain_text("saws")
    expect(page.locator("#tree summary > span")).to_have_text(["shop"])
    assert page.input_value("[name=text]") == TEXT
    assert page.locator("#within button").count() == 0
    expect(page.locator("#notice")).to_contain_text("no label under g3")
    expect(page.locator("#about")).to_contain_text(f"served.model ({load(served).model_id_})")


def test_a_swap_keeps_what_was_typed_renames_the_restriction_and_says_when_it_fails(served, page):
    page.click("#tree summary:has-text('One') .keep")
    taxonomy = Taxonomy({"g1": [], "g1.2": ["g1"], "other": []}, names={"g1": "Uno"})
    columns = {"title": [TEXT, "iron saw"], "price": [1, 2]}
    TextClassifier(taxonomy, calibrated=False).fit(columns, ["g1.2", "other"]).save(served)
    page.click("textarea")
    expect(page.locator("#within")).to_have_text("Only within Uno ✕")
    assert page.input_value("[name=title]") == TEXT
    page.fill("[name=price]", "cheap")
    expect(page.locator("#error")).to_have_text(
        "'cheap' is not a number. Correct 'price', or leave it empty."
    )
    served.write_bytes(b"broken")
    while page.request.get(f"{page.url}health").json()["reload_failed"] is False:
        page.wait_for_timeout(20)
    page.fill("[name=price]", "1")
    expect(page.locator("#notice")).to_contain_text("the earlier model is still answering")


def test_the_taxonomy_is_searched_and_suggestions_do_not_wait_for_the_explanation(served, page):
    page.fill("#find", "one")
    expect(page.locator("#tree > :first-child")).to_contain_text("One g1")
    page.route("**/explain", lambda route: None)
    page.fill("textarea", "leaf2x2w0 leaf2x2w1")
    expect(page.locator("#suggestions .row").first).to_contain_text("g2.2", timeout=10_000)


def test_a_parent_shows_its_confidence_and_a_hanging_request_shows_no_old_answer(served, page):
    page.fill("textarea", "group1w0 group1w1 group1w2")
    expect(page.locator("#decision .parent")).to_be_visible()
    expect(page.locator("#decision .row")).to_have_text(re.compile(r"\d+\.\d%One g1"))
    assert "safe" not in page.inner_text("#decision")

    held = []
    page.route("**/predict", lambda route: held.append(route))
    page.fill("textarea", "leaf2x2w0 leaf2x2w1")
    assert page.get_attribute("#results", "aria-busy") == "true"
    expect(page.locator("#suggestions")).to_be_hidden()
    expect(page.locator("#status")).to_have_text("Working…")
    while not held:
        page.wait_for_timeout(20)
    held[0].fulfill(status=502, body="<h1>Bad gateway</h1>")
    expect(page.locator("#error")).to_contain_text("The server failed to answer (status 502).")
    page.unroute("**/predict")
    page.click("#error button")
    expect(page.locator("#suggestions .row").first).to_contain_text("g2.2")


def test_a_branch_that_failed_loads_again(served, page):
    for group, retry in (("One", ["#tree .error button"]), ("g2", ["#tree summary:has-text('g2') span"] * 2)):
        page.route("**/taxonomy?*", lambda route: route.abort())
        page.click(f"#tree summary:has-text('{group}') span")
        expect(page.locator("#tree .error")).to_contain_text("The server cannot be reached.")
        page.unroute("**/taxonomy?*")
        for target in retry:
            page.click(target)
            expect(page.locator("#tree .error")).to_have_count(0)
        expect(page.locator(f"#tree details:has-text('{group}') .leaf")).to_have_count(5)


def test_the_nearest_examples_are_shown_as_text_and_go_with_their_model(served, page):
    expect(page.locator("#examples .row")).to_have_count(4)
    nearest = load(served).explain(TEXT).examples[0]
    assert page.inner_text("#examples q") == nearest.text
    assert page.inner_text("#examples .row > small") == f"{MARKUP} g1.2"
    TextClassifier(preset="fast").fit([TEXT, "other"], ["new", "old"]).save(served)
    expect(page.locator("#suggestions .row").first).to_contain_text("new")
    expect(page.locator("#examples")).to_be_hidden()
