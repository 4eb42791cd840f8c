"""Coding rows in a real browser, by keyboard, mouse and touch."""

import re
from pathlib import Path

import pytest
from playwright.sync_api import expect
from projects import answers, exported, frame, taught
from screens import arrive, assert_fits_a_phone, on_desk, press
from serving import MARKUP, serving

from taxolearn import Project


@pytest.fixture
def waiting(folder):
    """A project with twelve rows for people."""
    project = taught("project", n_rows=100, double_code=0)
    texts = [f"group1w0 {MARKUP} {'x' * 60}{number}" for number in range(12)]
    project.add(frame(id=list("abcdefghijkl"), text=texts, **{MARKUP: MARKUP}), batch=MARKUP)
    project.rules(frame(phrase=["img"], review=["yes"]))
    project.run()
    return project


def begin(page, port, name="first"):
    arrive(page, port, name)
    page.click("#begin")
    return read(page)


def read(page):
    """Look at the row for as long as the quickest person would, and give its id."""
    expect(page.locator("#desk")).to_be_visible()
    expect(page.locator("#saving")).not_to_contain_text("not yet")
    page.wait_for_timeout(320)
    return on_desk(page)


def suggested(page):
    return page.locator("#suggestions .pick .code").all_inner_texts()


def decided(project):
    rows = exported(project, batch=MARKUP).values()
    return {row["id"]: row["label"] for row in rows if row["label"]}


def key(page, target="#row", **event):
    page.dispatch_event(target, "keydown", {"bubbles": True, "cancelable": True, **event})


def test_the_keyboard_codes_rows_and_typing_codes_none(waiting, page):
    with serving(waiting, Project.review) as port:
        expected = {begin(page, port): None}
        expect(page.locator("#inputs")).to_contain_text(MARKUP)
        expected[on_desk(page)] = suggested(page)[1]
        press(page, "2")
        row = read(page)
        for typed in ("111110", "used cars", "shoe", "car", "bus", "meat"):
            page.keyboard.type(typed)
            expect(page.locator("#search")).to_have_value(typed)
            assert read(page) == row
            press(page, "Escape")
        assert decided(waiting) == expected

        page.keyboard.type("/wheelw")
        expect(page.locator("#found .pick").first).to_contain_text("wheelwright")
        key(page, "#search", key="Enter", keyCode=229)
        assert read(page) == row
        held = []
        page.route("**/categories?*", lambda route: held.append(route), times=1)
        page.keyboard.type("r\n1")
        page.wait_for_timeout(50)
        held[0].continue_()
        expect(page.locator("#left")).to_contain_text("2 done here")
        expected[row] = "g2.3"

        row = read(page)
        page.keyboard.type("/kind 3\n")
        expect(page.locator("#found .crumbs")).to_contain_text("Use g3 itself")
        press(page, "Enter", "ArrowLeft")
        expect(page.locator("#found .pick")).to_have_count(4)
        press(page, "ArrowDown", "ArrowDown", "Enter")
        expect(page.locator("#found .pick").first).to_contain_text("g1.0")
        press(page, "ArrowDown", "ArrowDown", "ArrowDown", "ArrowRight")
        expect(page.locator("#found .whole .details")).to_contain_text("What the second kind covers")
        press(page, "Enter")
        expected[row] = "g1.2"

        row = read(page)
        key(page, key="с", code="KeyC")  # on a Russian layout
        expect(page.locator("#reason")).to_be_focused()
        page.keyboard.type("too vague\n")
        expected[row] = "cannot be coded"
        read(page)
        assert decided(waiting) == expected
        assert exported(waiting)[row]["note"] == "too vague"


def test_a_phone_reads_without_deciding_and_a_double_tap_counts_once(waiting, phone):
    with serving(waiting, Project.review) as port:
        first = begin(phone, port)
        label, box = suggested(phone)[0], phone.locator("#suggestions .pick").first.bounding_box()
        for _ in range(2):
            phone.touchscreen.tap(box["x"] + 20, box["y"] + 10)
        second = read(phone)
        phone.fill("#note", "ask the lead")
        phone.dblclick("#skip")
        third = read(phone)
        assert decided(waiting) == {first: label}
        assert phone.inner_text("#last") == f"Last: skipped {second}"
        assert waiting.next_rows("second")[0].remark == "first skipped it: “ask the lead”"

        phone.tap("#refuse")
        expect(phone.locator("#inputs")).to_be_in_viewport()
        phone.tap("#browse")
        phone.tap("#found .pick:has-text('g1')")
        phone.tap("#found .definition")
        expect(phone.locator("#found .whole")).to_contain_text("What the second kind covers")
        phone.tap("#several")
        neighbour = phone.locator("#nearest button").first
        label = neighbour.locator(".code").inner_text()
        neighbour.tap()
        expect(phone.locator("#confirm")).to_be_in_viewport(ratio=1)
        assert read(phone) == third
        phone.tap("#confirm")
        read(phone)
        assert decided(waiting)[third] == label
        assert_fits_a_phone(phone)


def test_undo_and_correct_bring_back_labels_notes_and_the_order(waiting, page):
    def choose(code):
        page.fill("#search", code)
        press(page, "Enter")
        expect(page.locator("#search")).to_have_value("")

    chosen = page.locator("#chosen .code")
    with serving(waiting, Project.review) as port:
        rows = [begin(page, port)]
        page.click("#several")
        for code in ("g0.0", "g0.1", "g0.0"):
            choose(code)
        page.fill("#note", "both")
        page.click("nav >> text=History")
        page.click("nav >> text=Review")
        expect(chosen).to_have_text(["g0.0", "g0.1"])
        press(page, "Enter")
        page.click("#several")
        for _ in range(2):
            rows.append(on_desk(page))
            choose("g3.3")
        read(page)

        page.click("nav >> text=History")
        page.fill("#query", "both")
        expect(page.locator("#entries > li")).to_have_text([re.compile("first's decision.*“both”")])
        assert_fits_a_phone(page)
        page.click("#entries button")
        expect(page.locator("#note")).to_have_value("both")
        press(page, "Enter")  # a stray one
        choose("g0.2")
        press(page, "Enter")
        expect(page.locator("#entries .trail li")).to_have_count(2)
        assert decided(waiting)[rows[0]] == "g0.0|g0.1|g0.2"

        page.click("nav >> text=Review")
        page.reload()
        page.click("#undo")
        assert read(page) == rows[0]
        assert decided(waiting) == dict(zip(rows, ["g0.0|g0.1", "g3.3", "g3.3"], strict=True))
        page.keyboard.type("uuu")
        expect(page.locator("#undo")).to_be_disabled()
        read(page)
        assert decided(waiting) == {}
        expect(chosen).to_have_text(["g0.0", "g0.1"])
        expect(page.locator("#note")).to_have_value("both")
        for row in rows:
            assert on_desk(page) == row
            page.press("#skip", "Enter")


def test_a_row_that_two_people_got_is_ruled_on_by_a_third(waiting, page):
    with serving(waiting, Project.review) as port:
        row = begin(page, port)
        page.press("#skip", "Enter")
        read(page)
        (card,) = waiting.next_rows("second")
        waiting.decide(card.id, ["g0.0", "g0.1"], by="second")
        page.press("#undo", "Enter")
        assert on_desk(page) == row == card.id
        page.fill("#search", "g")
        expect(page.locator("#found .pick")).to_have_count(20)
        page.press("#found .step", "Enter")
        page.press("#found .pick:has-text('g3.4')", "Enter")
        read(page)
        assert decided(waiting) == {}

        page.click("#leave")
        page.fill("#name", "third")
        press(page, "Enter")
        page.click("#begin")
        expect(page.locator("#remark")).to_contain_text("different labels")
        page.press("#sides button:has-text('g0.1')", "Enter")
        read(page)
        assert decided(waiting) == {row: "g0.0|g0.1"}


def test_decisions_outlast_a_lost_answer_a_renamed_folder_and_a_closed_tab(waiting, page):
    name, ids = "first\u200ccoder", []
    with serving(waiting, Project.review, token="secret") as port:
        page.goto(f"http://127.0.0.1:{port}/")
        page.fill("#name", name)
        for token in ("wrong", "secret"):
            page.fill("#token", token)
            press(page, "Enter")
            if token == "wrong":
                expect(page.locator("#welcome-fault")).to_have_text("That token is wrong.")
        expect(page.locator("#idle-title")).to_have_text("12 rows to code")
        assert len(waiting.next_rows("second", 12, seconds=-1)) == 12  # looking takes none
        page.click("#begin")
        page.route("**/decide", lambda route: (route.fetch(), route.abort()))
        for _ in range(3):
            ids.append(on_desk(page))
            page.press("#suggestions .pick", "Enter")
        expect(page.locator("#offline")).to_be_visible()
        expect(page.locator("#saving")).to_have_text("3 not yet saved")
        assert list(decided(waiting)) == ids[:1]
        page.unroute_all(behavior="wait")
        page.route("**/api/**", lambda route: route.abort())
        page.fill("#search", "kind")
        expect(page.locator("#found")).to_contain_text("The search failed")
    moved = Project(Path("project").rename("renamed"))
    with serving(moved, Project.review, token="secret", port=port):
        page.unroute_all(behavior="wait")
        page.reload()
        assert read(page) not in ids
        assert [(each.name, each.rows) for each in moved.coders()] == [(name, 3)]

        moved.erase(on_desk(page))
        press(page, "1")
        expect(page.locator("#unsaved")).to_contain_text("No row has the id")
        expect(page.locator("#saving")).to_have_text("1 not saved")
        page.goto("about:blank")
        for _ in range(100):
            if len(free := moved.next_rows("second", 12)) == 8:
                break
            page.wait_for_timeout(50)
        assert len(free) == 8


def test_a_link_signs_a_coder_in_until_it_is_ended(waiting, page):
    links = [waiting.add_user(name).partition("/#")[2] for name in (MARKUP, "second")]
    with serving(waiting, Project.review) as port:
        page.goto(address := f"http://127.0.0.1:{port}/")
        expect(page.locator("#shut")).to_contain_text("Open the sign-in link")
        page.goto(f"{address}#{links[0]}")
        row = read(page)
        assert (page.url, page.inner_text("#who")) == (address, f"{MARKUP} (coder)")
        expect(page.locator("nav a:visible")).to_have_text(["Review", "History"])
        waiting.remove_user(MARKUP)
        press(page, "1")
        expect(page.locator("#shut")).to_contain_text("has been ended")
        expect(page.locator("main")).to_be_hidden()

        page.goto(f"{address}#{links[1]}")
        expect(page.locator("#unsaved")).to_contain_text(f"1 unsaved decision of {MARKUP}")
        assert answers(waiting, row) == [("", "")]
        with page.expect_download() as download:
            page.click("#unsaved >> text=Download")
        download.value.save_as("unsaved.csv")
        assert waiting.label("unsaved.csv", by=MARKUP).decided == 1


def test_an_accent_or_a_mended_slip_after_a_shortcut_decides_nothing(waiting, page):
    with serving(waiting, Project.review) as port:
        row = begin(page, port)
        for first, between, searched in (("s", "Dead", "s"), ("c", "AltGraph", "cl"), ("3", "Backspace", "")):
            page.evaluate(
                """keys => keys.forEach(key => document.activeElement.dispatchEvent(
                    new KeyboardEvent("keydown", {key, bubbles: true, cancelable: true})))""",
                [first, between, *searched[1:]],
            )
            expect(page.locator("#search")).to_have_value(searched)
            assert read(page) == row
            press(page, "Escape")
        assert (decided(waiting), page.inner_text("#last")) == ({}, "")


def test_a_coder_does_not_undo_a_leads_correction_unawares(waiting, page):
    link = waiting.add_user("first").partition("/#")[2]
    with serving(waiting, Project.review) as port:
        page.goto(f"http://127.0.0.1:{port}/#{link}")
        row, own = read(page), suggested(page)[0]
        page.press("#suggestions .pick", "Enter")
        following = read(page)
        waiting.decide(row, "g3.4", by="lead")
        page.press("#undo", "Enter")
        expect(page.locator("#unsaved")).to_contain_text("A later decision")
        assert (on_desk(page), page.inner_text("#last")) == (following, "")

        page.click("nav >> text=History")
        page.click("#entries button")
        expect(page.locator("#remark")).to_contain_text("has since changed this label")
        expect(page.locator("#current")).to_contain_text(f"You coded it as {own}")
        page.press("#suggestions .pick", "Enter")
        expect(page.locator("#entries")).to_be_visible()
        assert decided(waiting) == {row: "g3.4"}


def test_the_chosen_batch_and_a_note_are_kept_until_that_batch_is_removed(waiting, page):
    waiting.add(frame(id=["y", "z"], text=["img oak", "img elm"]), batch="june")
    waiting.run()
    with serving(waiting, Project.review) as port:
        row = begin(page, port)
        page.fill("#note", "half a thought")
        page.select_option("#only", "june")
        page.reload()
        expect(page.locator("#only")).to_have_value("june")
        assert (read(page), page.input_value("#note")) == (row, "half a thought")
        waiting.remove("june")
        page.press("#suggestions .pick", "Enter")
        expect(page.locator("#fault")).to_contain_text("The batch june has been removed")
        expect(page.locator("#only")).to_have_value("")
        assert read(page) in set("abcdefghijkl") - {row}

        page.click("nav >> text=History")
        page.click("#entries button")
        assert read(page) == row
        label = decided(waiting)[row]
        for control in ("#several", "#suggestions .pick >> nth=1", "#several"):  # ticked, but not shown
            page.press(control, "Enter")
        page.fill("#note", "a whole thought")
        press(page, "Enter", "Enter")
        expect(page.locator("#entries")).to_contain_text("a whole thought")
        assert decided(waiting)[row] == label
