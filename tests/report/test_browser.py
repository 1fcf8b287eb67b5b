"""The report as headless Chromium shows it."""

import os
import shutil

import pytest

from sqlaudit.report import page

pytestmark = pytest.mark.slow

HOSTILE = "</script><b>$x^$"
OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
]


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := os.environ.get("SQLAUDIT_TEST_CHROMIUM") or shutil.which("chromium")):
        pytest.skip("chromium is not on the PATH, and SQLAUDIT_TEST_CHROMIUM is not set")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=OFFLINE)


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a page, and fails the test if it logs anything or asks for anything."""
    path, events = tmp_path / "report.html", []
    tab = browser.new_page(permissions=["clipboard-read", "clipboard-write"])
    tab.on("console", lambda message: events.append(message.text))
    tab.on("pageerror", events.append)
    tab.on("request", lambda request: events.append(request.url))

    def show(html, width=1000):
        path.write_text(html, "utf-8")
        tab.set_viewport_size({"width": width, "height": 800})
        tab.goto(path.as_uri())
        return tab

    yield show
    tab.close()
    assert events == [path.as_uri()]


@pytest.mark.parametrize("width", [1000, 340])
def test_users_text_is_shown_literally(visit, every_block, width):
    tab = visit(page.render([every_block(HOSTILE)] * 2, HOSTILE), width)
    assert tab.title() == f"Audit of {HOSTILE}"
    assert tab.locator("b").count() == 0
    charts = tab.locator("svg:visible").all_text_contents()
    assert len(charts) == 12 and all(HOSTILE in chart for chart in charts)
    assert tab.locator("mark").first.inner_text() == HOSTILE


def test_long_text_does_not_widen_the_page_on_a_phone(visit, every_block):
    tab = visit(page.render([every_block("x" * 300)] * 2, "x" * 300), 340)
    assert tab.evaluate("document.documentElement.scrollWidth") == 340


def test_a_query_is_copied_whole(visit, every_block):
    query = f"SELECT  *\nFROM t WHERE a = '{HOSTILE}{'x' * 3000}'"
    tab = visit(page.render([every_block(query)], "t"))
    tab.locator("summary").click()
    tab.locator("details button").click()
    tab.get_by_text("Copied").wait_for()
    assert tab.evaluate("navigator.clipboard.readText()") == query
