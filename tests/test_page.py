"""The sweep's page in a real browser; `make browser` runs these."""

import json
import shutil
import subprocess

import pytest
from support import CLOCKED, TRIMMED, cli, commit, rules

from prefixlint.sweep import page as report_page
from prefixlint.sweep import summary

pytestmark = pytest.mark.browser
PHONE, DESK = {"width": 375, "height": 740}, {"width": 1280, "height": 800}


@pytest.fixture
def report(project):
    commit(
        project / "bad", {"a.py": TRIMMED, "b.py": CLOCKED.replace("Help.", "</pre><img src=x onerror=alert(1)>." * 9)}
    )
    cli("sweep", "bad", "missing", "--out", "out", "--fix", "--unsafe-fixes", "--target-model", "claude-opus-5-6")
    return project / "out/report.html"


@pytest.fixture
def page():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        yield browser.new_context(offline=True).new_page()
        browser.close()


@pytest.mark.parametrize("size", [PHONE, DESK], ids=["phone", "desk"])
def test_the_first_screen_answers_and_nothing_scrolls_sideways(size, report, page):
    page.set_viewport_size(size)
    page.goto(report.as_uri())
    header = page.locator("header")
    assert header.bounding_box()["height"] < size["height"]
    for fact in ("1 of 2 repositories will break", "claude-opus-5-6", "fix 2 of 2 errors", "Errors by rule"):
        assert fact in header.inner_text()
    page.evaluate("document.querySelectorAll('details').forEach(one => one.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") <= size["width"]
    assert page.locator("img").count() == 0


def test_dark_mode_has_light_text(report, page):
    page.emulate_media(color_scheme="dark")
    page.goto(report.as_uri())
    assert page.evaluate("getComputedStyle(document.body).color") == "rgb(255, 255, 255)"


def test_the_keyboard_reaches_the_patch_and_its_command_applies(report, page, project):
    page.goto(report.as_uri())
    for key in ("Tab", "Enter", "Tab", "Tab"):
        page.keyboard.press(key)
    shutil.copy(report.with_name(page.locator(":focus").get_attribute("href")), project / "bad")
    subprocess.run(page.locator(".command").inner_text(), shell=True, cwd=project / "bad", check=True)
    assert rules("bad") == []


def test_a_link_finds_one_finding_among_500_repositories(report, page):
    result = json.loads(next(report.parent.glob("bad-*.json")).read_text())
    results = {f"r{number}": result | {"repository": f"/all/r{number}"} for number in range(500)}
    report.write_text(report_page.render(summary.summarize(results), results))
    page.goto(f"{report.as_uri()}#r499-{result['findings'][0]['fingerprint']}")
    assert 0 <= page.locator("article:target").bounding_box()["y"] + 1 < page.viewport_size["height"]
    assert "Sent at a.py:10" in page.locator("article:target").inner_text()
