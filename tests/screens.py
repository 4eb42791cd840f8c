"""Working the project's page as a person does."""

from playwright.sync_api import expect

expect.set_options(timeout=30_000)


def arrive(page, port, name="first"):
    """Open the page of a project without users."""
    page.goto(f"http://127.0.0.1:{port}/")
    page.fill("#name", name)
    page.keyboard.press("Enter")
    expect(page.locator("#who")).to_have_text(name)


def on_desk(page):
    """Return the first of the other cells of the row that the page shows."""
    return page.inner_text("#others dd")


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def assert_fits_a_phone(page):
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert page.locator("img").count() == 0
