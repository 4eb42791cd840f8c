import os
import shutil
import signal

import pytest


@pytest.fixture(scope="module")
def browser():
    """One browser for a module's tests, since starting it takes a second."""
    if (chromium := shutil.which("chromium")) is None:
        give_up = pytest.fail if os.environ.get("TAXOLEARN_REQUIRE_BROWSER") else pytest.skip
        give_up("There is no chromium on PATH.")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium) as launched:
        yield launched


def watched_page(browser, **device):
    """Yield a page with its own cookies. The test fails if a script raises an error or opens a dialog."""
    faults = []
    with browser.new_context(**device) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        yield page
    assert not faults


@pytest.fixture
def page(browser):
    yield from watched_page(browser)


@pytest.fixture
def phone(browser):
    yield from watched_page(browser, has_touch=True, is_mobile=True, viewport={"width": 390, "height": 600})


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty working directory."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def interruptible():
    """A run under nohup inherits an ignored SIGINT."""
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, earlier)
