"""The lead's screens, in a real browser."""

import re
from datetime import datetime

import pandas as pd
from playwright.sync_api import expect
from projects import answers, code, exported, frame, taught
from screens import arrive, assert_fits_a_phone, press
from serving import MARKUP, serving
from support import topic_texts

from taxolearn import Project


def read_workbook(path):
    return pd.read_excel(path, engine="openpyxl")


def download(page, button, name):
    with page.expect_download() as started:
        button.press("Enter")
    started.value.save_as(name)
    return name


def upload(page, name, outlook):
    page.set_input_files("#file", name)
    expect(page.locator("#outlook")).to_contain_text(outlook)


def test_a_batch_from_upload_to_certificate_correction_and_removal(folder, page):
    project = taught("project", noise=0.1, double_code=0)
    texts, labels = topic_texts(600, noise=0.1, seed=1)
    rows = frame(id=range(600), Answer=texts, day=datetime(2024, 5, 1))
    rows.to_excel("may.xlsx", index=False)
    may, news = page.locator("#batch-list section:has(h2:has-text('may'))"), page.locator("#news")
    with serving(project, Project.review) as port:
        page.clock.install()
        arrive(page, port, "lead")
        page.click("nav >> text=Batches")
        upload(page, "may.xlsx", "“Text”")
        expect(page.locator("#add")).to_be_disabled()
        page.select_option("[name=text]", "Answer")
        expect(page.locator("#outlook")).to_contain_text("would add 0 examples and 600 rows")
        expect(page.locator("#preview th")).to_have_text(["id id", "Answer input", "day"])
        assert_fits_a_phone(page)
        page.click("#add")
        expect(news).to_contain_text("Added")
        page.route("**/run", lambda route: route.fulfill(status=503, json={"detail": "Disk full"}), times=1)
        press(page, "g")
        expect(page.locator("#fault")).to_contain_text("Disk full")
        expect(news).to_be_empty()
        press(page, "r")
        expect(page.locator("#idle-title")).to_have_text("may must be run first")
        page.click("nav >> text=Batches")
        page.route(re.compile(r"/run\?"), lambda route: route.abort())  # asking how it goes
        press(page, "g")
        expect(page.locator("#run")).to_be_disabled()
        expect(page.locator("#offline")).to_be_visible()
        page.unroute_all()
        page.clock.fast_forward(5000)
        expect(may).to_contain_text(re.compile(r"Left to do: \d+ rows to code for the audit"))
        expect(may.locator(".tag")).to_contain_text("rows open")
        assert (
            sum(int(text.split()[0]) for text in may.locator(".strip.quiet > span").all_inner_texts()) == 600
        )

        queue = read_workbook(download(page, may.get_by_text("Download the queue"), "queue.xlsx"))
        queue.assign(label=[labels[id] for id in queue["id"]], note="by hand").to_excel(
            "queue.xlsx", index=False
        )
        upload(page, "queue.xlsx", "recorded as lead's decisions")
        page.press("#add", "Enter")
        expect(news).to_contain_text(f"Recorded {len(queue)} decisions")
        press(page, "g")
        expect(may).to_contain_text("Certified: with 90% confidence")
        code(project, dict(zip(map(str, range(600)), labels, strict=True)), "audit", "review")
        project.run()
        page.clock.fast_forward(5000)
        expect(may.locator(".tag")).to_have_text("precision certified")

        answered = read_workbook(download(page, may.get_by_text("Download Excel"), "answers.xlsx"))
        assert answered["day"][0] == datetime(2024, 5, 1)
        answered.loc[0, "label"] = other = "g0.0" if labels[0] != "g0.0" else "g0.1"
        answered.to_excel("answers.xlsx", index=False)
        upload(page, "answers.xlsx", "recorded as lead's decisions")
        page.press("#add", "Enter")
        expect(news).to_contain_text("Recorded 1 decision")
        assert [exported(project)["0"][name] for name in ("label", "coder")] == [other, "lead"]

        rows[:590].to_csv("final.csv", index=False)
        with page.expect_file_chooser() as chooser:
            may.get_by_text("Replace…").press("Enter")
        chooser.value.set_files("final.csv")
        page.select_option("[name=text]", "Answer")
        expect(page.locator("#outlook")).to_contain_text("Rows dropped: 10")
        page.press("#add", "Enter")
        page.locator("#yes:visible").press("Enter")
        expect(may).to_contain_text("590 rows")
        may.get_by_text("Remove…").press("Enter")
        expect(page.locator("#question")).to_contain_text("decisions by people")
        press(page, "Enter")  # a stray one cancels
        may.get_by_text("Remove…").press("Enter")
        page.locator("#yes:visible").press("Enter")
        expect(may).to_have_count(0)
        assert [each.name for each in project.status().batches] == ["examples"]


def test_coders_suspects_shares_and_history(folder, page):
    project = taught("project", noise=0.1, double_code=0)
    project.add(frame(id=["odd"], text=["leaf1x2w0 leaf1x2w1 leaf1x2w2"], label=["g3.3"]))
    project.add(frame(id=list("abc"), text=["oak", "soybean", "elm"]), batch="may")
    project.run()
    for card in project.next_rows(MARKUP, 3):
        project.decide(card.id, "g0.0", by=MARKUP)
    project.decide("a", "g0.1", by="second")
    with serving(project, Project.review) as port:
        arrive(page, port, "lead")
        page.click("nav >> text=Quality")
        record = page.locator("#coders tbody tr").last
        expect(record).to_contain_text(re.compile(f"{re.escape(MARKUP)}3.*1 of 1100% 3% to 100%"))
        expect(page.locator("#shares")).to_contain_text("People coded every row")
        page.select_option("#level", "1")
        expect(page.locator("#shares li")).to_have_text(["g0 Kind 0 · 3 rows100.0%"])
        shares = read_workbook(download(page, page.locator("#save-shares"), "shares.xlsx"))
        assert shares[["label", "rows", "share"]].to_numpy().tolist() == [["g0", 3, 1]]
        assert_fits_a_phone(page)

        odd, before = page.locator("#suspects li:has-text('Row odd')"), project.status().decisions
        odd.get_by_text("Change to g1.2").dblclick()
        press(page, "Enter")
        expect(page.locator("#saving")).to_have_text("All saved")
        assert (answers(project, "odd"), project.status().decisions) == ([("g1.2", "person")], before + 1)
        odd.get_by_text("Undo").press("Enter")
        record.get_by_text("Send back…").press("Enter")
        page.locator("#yes:visible").press("Enter")
        expect(page.locator("#coders")).to_contain_text("Sent back 2 rows")
        assert answers(project, "odd", "b") == [("g3.3", "person"), ("", "")]

        page.click("nav >> text=History")
        entries = page.locator("#entries > li")
        page.select_option("#history-batch", "examples")
        expect(entries).to_have_count(50)
        page.click("#older")
        expect(entries).to_have_count(100)
        page.select_option("#history-batch", "")
        page.fill("#query", "kind 3.3")
        expect(entries.locator(".code").last).to_have_text("g3.3")
        page.fill("#query", "bean")
        expect(entries).to_have_text([re.compile("soybean.*undone by lead.*sent back")])
