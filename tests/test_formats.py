import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from support import CHAT, CLOCKED, TRIMMED

import prefixlint

WIDE = TRIMMED.replace("    del history", "    print('é😀'); del history")
HOSTILE = {"a,b:%\n::error|`<b>.py": TRIMMED.replace("[:-9]", "[:-9]  # ``` </details>")}


def rendered(files, form):
    return prefixlint.render(prefixlint.check_sources(files), form)


def test_columns_are_in_each_formats_unit():
    sarif = json.loads(rendered({"a.py": WIDE}, "sarif"))["runs"][0]
    assert sarif["columnKind"] == "unicodeCodePoints"
    assert sarif["results"][0]["locations"][0]["physicalLocation"]["region"]["startColumn"] == 18
    assert (
        json.loads(rendered({"a.py": WIDE}, "rdjson"))["diagnostics"][0]["location"]["range"]["start"]["column"] == 22
    )
    assert ",col=18,endColumn=34," in rendered({"a.py": WIDE}, "github")


@pytest.mark.skipif("SARIF_SCHEMA" not in os.environ, reason="SARIF_SCHEMA is not set; .ci/run fetches the schema")
def test_sarif_is_valid(tmp_path):
    text = rendered({"a b.py": CLOCKED, "bad.py": "(", **HOSTILE}, "sarif")
    assert json.loads(text)["runs"][0]["results"][0]["fixes"]
    (tmp_path / "out.json").write_text(text)
    checker = Path(sys.executable).with_name("check-jsonschema")
    options = ["--regex-variant", "python", "--schemafile", os.environ["SARIF_SCHEMA"]]
    subprocess.run([checker, *options, tmp_path / "out.json"], check=True)


def test_a_file_name_stays_inside_its_annotation():
    annotation, summary = rendered(HOSTILE, "github").splitlines()
    assert annotation.startswith("::error file=a%2Cb%3A%25%0A%3A%3Aerror|`<b>.py,line=9,")
    assert summary.startswith("1 error.")


def test_source_text_stays_inside_markdown():
    text = rendered(HOSTILE, "markdown")
    assert "````python\n    del history[:-9]  # ``` </details>\n````" in text
    assert "error\\|\\`&lt;b&gt;.py:9" in text


def test_markdown_fits_a_comment():
    report = prefixlint.check_sources({"a.py": TRIMMED})
    text = prefixlint.render(prefixlint.Report(report.findings * 500), "markdown")
    assert len(text) < 65_536
    assert "more did not fit" in text


def test_gitlab_fingerprints_differ_for_equal_code():
    rows = json.loads(
        rendered({"a.py": TRIMMED.replace("[:-9]\n", "[:-9]\n    print()\n    del history[:-9]\n")}, "gitlab")
    )
    assert [row["location"]["lines"]["begin"] for row in rows] == [9, 11]
    assert len({row["fingerprint"] for row in rows}) == 2


def test_rdjson_suggests_one_span_and_otherwise_shows_the_diff():
    listing = "import os\n" + CHAT.replace('"Help."', '" ".join(os.listdir("."))')
    first, second = json.loads(rendered({"a.py": listing, "b.py": CLOCKED}, "rdjson"))["diagnostics"]
    assert 'join(sorted(os.listdir(".")))' in first["suggestions"][0]["text"]
    assert "suggestions" not in second
    assert "```diff" in second["message"]


def test_the_library_gives_findings_and_a_patch_and_writes_nothing(project):
    (project / "a.py").write_text(CLOCKED)
    report = prefixlint.check_paths([project], fixes="safe")
    assert [finding.rule for finding in report.fixed] == ["system-volatile"]
    assert "+    history.append(update)" in report.patch
    assert not report.fails()
    assert (project / "a.py").read_text() == CLOCKED
    with pytest.raises(prefixlint.UsageError):
        prefixlint.Settings(select=("nope",))
