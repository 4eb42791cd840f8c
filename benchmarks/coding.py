"""What a coder meets: finding a code, and the page among seven other coders.

    python benchmarks/coding.py DATA [part ...]

DATA holds the folder naics, with train.csv, test.csv and taxonomy.csv. `crowd` needs Playwright and chromium.
The search's settings were chosen on the part `held_out`, which reads no test row.
"""

import asyncio
import random
import shutil
import socket
import subprocess
import sys
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from tasks import TextTask, print_table, run_parts

from taxolearn import Project
from taxolearn._taxonomy.search import search_words

CODERS, ROWS_EACH, RESTARTS = 8, 40, 3
LATENCY = 300  # milliseconds that the slow link adds to each request
PATIENCE = 600  # seconds for the whole crowd


def naics(data, part):
    texts, labels = TextTask(data / "naics").rows(part)
    return pd.DataFrame({"text": list(texts), "label": list(labels)})


@contextmanager
def project_with(data, examples, work, **settings):
    with TemporaryDirectory() as scratch:
        project = Project.create(Path(scratch, "naics"), TextTask(data / "naics").taxonomy, **settings)
        project.add(examples, batch="examples")
        project.add(pd.DataFrame({"id": range(len(work)), "text": list(work["text"])}), batch="work")
        yield project


def found_by_one_word(data, examples, work, title):
    """Take the queued rows whose code is not suggested, and try each of their words as a search."""
    truth = list(work["label"])
    with project_with(data, examples, work) as project:
        project.run()
        cards = project.next_rows("coder", len(work), batch="work")
        missed = [card for card in cards if truth[int(card.id)] not in [x.id for x in card.suggestions]]

        def is_found(card, **row):
            searches = (project.categories(word, n=10, **row) for word in search_words(card.inputs["text"]))
            return any(each.id == truth[int(card.id)] for found in searches for each in found)

        on_page = np.mean([is_found(card, id=card.id, batch="work") for card in missed])
        alone = np.mean([is_found(card) for card in missed])
    header = ["Rows whose code was not suggested", "Among ten results, on the page", "Without the row"]
    print_table(header, [[len(missed), f"{on_page:.1%}", f"{alone:.1%}"]], title)


def held_out(data):
    rows = naics(data, "train").sample(frac=1, random_state=0)
    found_by_one_word(data, rows[len(rows) // 5 :], rows[: len(rows) // 5], "A fifth of the training rows")


def search(data):
    found_by_one_word(data, naics(data, "train"), naics(data, "test"), "The test rows")


def large(data):
    """Give the CPU time of searches among a million coded rows: the training rows, with numbers added."""
    rows, work = (
        naics(data, "train").sample(1_000_000, replace=True, random_state=0),
        naics(data, "test")[:100],
    )
    rows["text"] += [f" {number}" for number in range(len(rows))]
    with project_with(data, rows, work) as project:
        project.categories("")
        seconds = []
        for id, text in enumerate(work["text"]):
            for query in (text[:1], text[:3], *search_words(text)[-2:], text):
                start = time.process_time()
                project.categories(query, id=id, batch="work")
                seconds.append(time.process_time() - start)
    print_table(
        ["Searches", "Median", "99th percentile", "Slowest"], [_times(seconds)], "A million coded rows"
    )


def _times(seconds):
    return [len(seconds), *(f"{1000 * each:.0f} ms" for each in np.quantile(seconds, [0.5, 0.99, 1]))]


class Server:
    """The page's server in a process of its own, on one port of loopback."""

    def __init__(self, folder):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.command = [sys.executable, "-m", "taxolearn", "project", "review", folder, f"--port={self.port}"]

    async def start(self):
        self.process = subprocess.Popen(self.command, stderr=subprocess.DEVNULL)
        while self.process.poll() is None:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", self.port)) == 0:
                    return
            await asyncio.sleep(0.2)
        raise RuntimeError("The server did not start.")

    def kill(self):
        self.process.kill()
        self.process.wait()


# Gives the seconds from the next key or click until another row has been drawn.
NEXT_ROW = """(id) => { window.drawn = new Promise((resolve) => {
    let start;
    const note = (event) => (start ??= event.timeStamp), find = (what) => document.querySelector(what);
    for (const kind of ["keydown", "click"]) addEventListener(kind, note, true);
    const look = () => !find("#desk").hidden && find("#others dd").textContent !== id
        ? resolve((performance.now() - start) / 1000) : requestAnimationFrame(look);
    look();
}); }"""


async def code_rows(browser, name, link, seen, waits, is_up):
    """Code by key, click and double click, with some undoing and reloading. `seen` gets what was meant."""
    rng, page = random.Random(name), await browser.new_page()
    page.set_default_timeout(1000 * PATIENCE)
    link_control = await page.context.new_cdp_session(page)
    await link_control.send("Network.enable")
    speeds = {"downloadThroughput": 200_000, "uploadThroughput": 50_000}  # bytes a second
    await link_control.send(
        "Network.emulateNetworkConditions", {"offline": False, "latency": LATENCY, **speeds}
    )
    async with is_up:
        await page.goto(link)
        await page.wait_for_selector("#desk")
    for number in range(ROWS_EACH):
        await page.wait_for_selector("#desk")
        await asyncio.sleep(rng.uniform(0.8, 1.6))
        id, at = await page.inner_text("#others dd"), rng.randrange(3)
        option = page.locator("#suggestions .pick").nth(at)
        seen.append((id, name, await option.locator(".code").inner_text()))
        await page.evaluate(NEXT_ROW, id)
        await rng.choice([lambda at=at: page.keyboard.press(str(at + 1)), option.click, option.dblclick])()
        waits.append(await page.evaluate("drawn"))
        if number % 13 == 5:
            await page.click("#undo")
            seen.pop(max(at for at, each in enumerate(seen) if each[1] == name))
        elif number % 17 == 9:
            async with is_up:
                await page.reload()
                await page.wait_for_selector("#desk")
    await page.wait_for_selector("#saving:has-text('All saved')")


async def _crowd(project, seen, waits):
    from playwright.async_api import async_playwright

    server, is_up = Server(project.folder), asyncio.Lock()

    async def restart():
        for number in range(1, RESTARTS + 1):
            while len(waits) < number * CODERS * ROWS_EACH // (RESTARTS + 1):
                await asyncio.sleep(0.1)
            async with is_up:  # a page cannot be loaded without its server
                server.kill()
                await server.start()

    names, url = [f"Coder {number + 1}" for number in range(CODERS)], f"http://127.0.0.1:{server.port}/"
    try:
        async with asyncio.timeout(PATIENCE), async_playwright() as playwright:
            await server.start()
            browser = await playwright.chromium.launch(executable_path=shutil.which("chromium"))
            coders = (code_rows(browser, x, project.add_user(x, url=url), seen, waits, is_up) for x in names)
            await asyncio.gather(restart(), *coders)
    finally:
        server.kill()


def crowd(data):
    """Compare what eight browsers meant with what the project holds, after its server was killed thrice."""
    seen, waits = [], []
    with project_with(data, naics(data, "train"), naics(data, "test"), preset="fast") as project:
        project.run()
        asyncio.run(_crowd(project, seen, waits))
        stored = Counter()
        for row in project.history(batch="work", n=10**6):
            for earlier, each in zip([None, *row.trail], row.trail, strict=False):
                made = earlier if each.kind == "undo" else each
                stored[row.id, made.who, made.labels[0].id] += -1 if each.kind == "undo" else 1
    meant = Counter(seen)
    twice = len(seen) - len({id for id, _, _ in seen})
    counts = [len(seen), (meant - stored).total(), (stored - meant).total(), twice]
    print_table(["Decisions", "Lost", "Made unseen", "Rows given out twice"], [counts], "Eight coders")
    quick = f"{np.mean(np.array(waits) < 0.1):.1%}"
    print_table(
        ["Next rows", "Median", "99th percentile", "Slowest", "Under 100 ms"], [[*_times(waits), quick]]
    )


if __name__ == "__main__":
    run_parts(__doc__, {part.__name__: part for part in (held_out, search, large, crowd)})
