"""The sweep's page in a real browser; `make browser` runs these."""

import itertools
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import CLOCKED, TRIMMED, cli, commit, rules

from prefixlint.sweep import page as report_page
from prefixlint.sweep import summary

pytestmark = pytest.mark.browser
PHONE, DESK = {"width": 390, "height": 740}, {"width": 1280, "height": 800}
CLIPPERS = """(() => {
  let count = 0;
  for (let one = document.activeElement; one; one = one.parentElement)
    count += getComputedStyle(one).overflow != "visible";
  return count;
})()"""
FOCUS_IS_ON_TOP = """(() => {
  const box = document.activeElement.getClientRects()[0];
  return document.activeElement.contains(document.elementFromPoint(box.left + 4, box.top + 4));
})()"""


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
    for fact in ("1 of 2 repositories will break", "claude-opus-5-6", "2 have a patch", "Errors by rule"):
        assert fact in header.inner_text()
    page.evaluate("document.querySelectorAll('details').forEach(one => one.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") <= size["width"]
    assert page.locator("img").count() == 0


def test_dark_mode_has_light_text(report, page):
    page.emulate_media(color_scheme="dark")
    page.goto(report.as_uri())
    assert page.evaluate("getComputedStyle(document.body).color") == "rgb(255, 255, 255)"


def test_the_keyboard_saves_the_patch_from_the_page_alone_and_its_command_applies(report, page, project):
    page.goto(Path(shutil.copy(report, project / "mailed.html")).as_uri())
    page.keyboard.press("Tab")
    assert (
        page.evaluate(CLIPPERS) == 0 and page.evaluate("getComputedStyle(document.activeElement).outlineWidth") == "2px"
    )
    with page.expect_download() as saving:
        for key in ("Enter", "Tab", "Enter"):
            page.keyboard.press(key)
    saving.value.save_as(project / "bad" / saving.value.suggested_filename)
    assert "with unsafe fixes" in page.locator(".title").first.inner_text()
    subprocess.run(page.locator(".command").inner_text(), shell=True, cwd=project / "bad", check=True)
    assert rules("bad") == []


def many(report, count, prefix=""):
    result = json.loads(next(report.parent.glob("bad-*.json")).read_text())
    results = {
        f"r{n}": result | {"repository": f"https://git.invalid/acme-engineering/{prefix}support-agent-api-{n}"}
        for n in range(count)
    }
    report.write_text(report_page.render(summary.summarize(results), results, report.parent))
    return result["findings"]


@pytest.mark.parametrize("size", [PHONE, DESK], ids=["phone", "desk"])
def test_a_link_shows_its_finding_under_its_repository_patch_and_command(size, report, page):
    findings = many(report, 200, prefix="very-long-" * 12)
    page.set_viewport_size(size)
    for number, finding in itertools.product((7, 199), findings):
        page.goto(f"{report.as_uri()}#r{number}-{finding['fingerprint']}")
        title, article = page.locator("section:has(:target) .title"), page.locator("article:target")
        box = title.bounding_box()
        assert box["y"] + 1 >= 0 and box["y"] + box["height"] <= article.bounding_box()["y"] < size["height"] / 2
        assert f"api-{number}" in title.inner_text() and "git apply" in title.inner_text()


@pytest.mark.parametrize("size", [PHONE, DESK], ids=["phone", "desk"])
def test_the_focus_is_never_behind_the_sticky_title(size, report, page):
    many(report, 4, prefix="very-long-" * 12)
    page.set_viewport_size(size)
    page.goto(report.as_uri())
    page.locator("summary").last.focus()
    for _ in range(40):
        page.keyboard.press("Shift+Tab")
        assert page.evaluate(FOCUS_IS_ON_TOP)


def test_the_commands_apply_every_fix_also_beside_a_baseline(project, page):
    commit(project / "bad", {"a.py": TRIMMED, "b.py": CLOCKED})
    cli("check", "bad", "--write-baseline", "bad/known.json")
    commit(project / "bad", {"prefixlint.toml": 'baseline = "known.json"'})
    cli("sweep", "bad", "--out", "out", "--fix")
    page.goto((project / "out/report.html").as_uri())
    assert "1 has a patch, 1 can be fixed" in page.locator("header").inner_text()
    shutil.copy(next(project.glob("out/*.patch")), project / "bad")
    for command in page.locator(".command").all_inner_texts():
        command = command.replace("prefixlint ", f"{sys.executable} -m prefixlint ")
        subprocess.run(command, shell=True, cwd=project / "bad", check=True)
    assert rules("bad", "--no-baseline") == []


def test_partly_checked_repositories_are_unknown(project, page):
    commit(project / "web", {"bot.rb": "Anthropic::Client.new"})
    cli("sweep", "web", "--out", "out")
    page.goto((project / "out/report.html").as_uri())
    assert page.locator("h1").inner_text() == "Unknown: 1 of 1 repository could not be checked in full"
    assert page.locator("td .badge").inner_text() == "partly checked"


def test_a_phone_shows_whole_names_every_count_and_the_faulty_expression(report, page):
    many(report, 9)
    page.set_viewport_size(PHONE)
    page.goto(report.as_uri())
    page.evaluate("document.querySelectorAll('details').forEach(one => one.open = true)")
    assert (
        page.evaluate(
            "[...document.querySelectorAll('dt, pre, td')].filter(one => one.scrollWidth > one.clientWidth).length"
        )
        == 0
    )
    assert page.locator("table").first.locator("td.n:visible").count() == 9 * len(summary.COUNTS)
    assert "the worst 6 of 9" in page.locator("header").inner_text()
    assert page.locator("mark").all_inner_texts()[:2] == ["del history[:-9]", "time.ctime()"]


def test_without_fix_it_says_what_can_be_fixed_and_what_was_left_out(project, page):
    commit(project / "bad", {"a.py": TRIMMED})
    commit(project / "web", {"a.ts": 'import A from "@anthropic-ai/sdk";'})
    cli("sweep", "bad", "web", "--out", "out")
    page.goto((project / "out/report.html").as_uri())
    text = page.locator("body").inner_text()
    assert (
        "1 can be fixed by prefixlint sweep --fix --unsafe-fixes" in text
        and "left to change by hand" not in page.locator("article").inner_text()
    )
    assert "Not looked at: 1 file that may call Claude from another language" in text


def test_a_sweep_that_checked_nothing_does_not_reassure(project, page):
    cli("sweep", "missing", "gone", "--out", "out", "--target-model", "claude-opus-5-6")
    page.goto((project / "out/report.html").as_uri())
    assert page.locator("h1").inner_text() == "Unknown: 2 of 2 repositories could not be checked"
    assert "claude-opus-5-6" in page.locator("header").inner_text()
