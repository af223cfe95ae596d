"""Baselines, `--since`, the hook and the action."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from support import CHAT, CLOCKED, ROOT, TRIMMED, check_json, cli, commit, git, rules, write

from prefixlint.report import FORMATS

BIN = Path(sys.executable).parent
RELEASED_BASELINE = ROOT / "tests/released/baseline-1.json"


def test_a_baseline_survives_moves_and_reformatting(project):
    write(project, {"a.py": TRIMMED})
    assert cli("check", "--write-baseline", "known.json").exit_code == 0
    write(project, {"a.py": "\n\n" + TRIMMED.replace("[:-9]", "[ : -9 ]").replace('"', "'"), "b.py": CLOCKED})
    assert rules("--baseline", "known.json") == ["system-volatile"]


def test_a_released_baseline_still_opens(project):
    write(project, {"a.py": TRIMMED})
    assert check_json("--baseline", RELEASED_BASELINE)["summary"]["known"] == 1


@pytest.mark.parametrize("content", ["[]", '{"version": 99, "findings": []}', "{"])
def test_a_bad_baseline_exits_2(project, content):
    write(project, {"known.json": content})
    assert cli("check", "--baseline", "known.json").exit_code == 2


@pytest.mark.parametrize("form", FORMATS)
def test_since_gives_the_one_new_finding_in_every_format(project, form):
    commit(project, {"old.py": TRIMMED})
    git(project, "checkout", "-qb", "work")
    commit(project, {"new.py": CLOCKED})
    result = cli("check", "--since", "main", "--format", form)
    assert result.exit_code == 1
    findings = result.stdout.partition('"requests"')[0]
    assert "new.py" in findings
    assert "old.py" not in findings


def test_since_catches_an_old_trim_made_harmful_and_touches_nothing(project):
    commit(project, {"a.py": TRIMMED.replace("reply.content}", "reply.content[-1].text}")})
    write(project, {"a.py": TRIMMED})
    index = (project / ".git/index").read_bytes()
    assert rules("--since", "HEAD") == ["history-truncated"]
    assert (project / ".git/index").read_bytes() == index
    assert (project / "a.py").read_text() == TRIMMED


def test_since_follows_a_rename(project):
    commit(project, {"a.py": TRIMMED})
    git(project, "mv", "a.py", "b.py")
    assert rules("--since", "HEAD") == []


def test_since_explains_an_unknown_ref_and_a_shallow_clone(project, monkeypatch):
    first = commit(project, {"a.py": CHAT})
    commit(project, {"a.py": TRIMMED})
    assert "no such ref" in cli("check", "--since", "--output=x").stderr
    git(project.parent, "clone", "-q", "--depth=1", project.as_uri(), "shallow")
    monkeypatch.chdir(project.parent / "shallow")
    result = cli("check", "--since", first)
    assert result.exit_code == 2
    assert "shallow clone" in result.stderr


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    """The work tree as a git repository of its own."""
    folder = tmp_path_factory.mktemp("published") / "prefixlint"
    shutil.copytree(
        ROOT, folder, symlinks=True, ignore=shutil.ignore_patterns(".git", ".venv*", "*.egg-info", "build", ".*_cache")
    )
    return folder, commit(folder, {})


def test_the_hook_with_a_baseline(project, published, tmp_path):
    hooks = [{"id": "prefixlint", "args": ["--baseline", "known.json"]}]
    config = {"repos": [{"repo": str(published[0]), "rev": published[1], "hooks": hooks}]}
    caller = CHAT.replace("import anthropic", "import anthropic, memory").replace(
        "    reply =", "    memory.tidy(history)\n    reply ="
    )
    write(project, {"old.py": TRIMMED, "llm.py": caller, "memory.py": "def tidy(turns):\n    pass\n"})
    write(project, {f"filler_{n}.py": "" for n in range(20)})
    cli("check", "--write-baseline", "known.json")
    commit(project, {".pre-commit-config.yaml": yaml.safe_dump(config)})

    def hook(*arguments):
        environment = {**os.environ, "PRE_COMMIT_HOME": str(tmp_path / "home")}
        return subprocess.run([BIN / "pre-commit", "run", *arguments], capture_output=True, text=True, env=environment)

    assert hook("--all-files").returncode == 0
    write(project, {"memory.py": "def tidy(turns):\n    del turns[:-4]\n"})
    git(project, "add", "memory.py")
    for result in (hook(), hook("--all-files")):
        assert result.returncode == 1
        assert result.stdout.count("error[") == result.stdout.count("--> memory.py:2") == 1

    (site,) = (tmp_path / "home").glob("*/py_env*/lib/*/site-packages")
    assert {"analyzer", "checks", "app", "fixes", "api", "tests", "corpus"}.isdisjoint(os.listdir(site))
    explained = subprocess.run([site.parents[2] / "bin/prefixlint", "explain", "blind-retry"], capture_output=True)
    assert b"Not reported" in explained.stdout


def test_a_baseline_knows_the_tests_that_a_hook_names(project):
    write(project, {"tests/test_bot.py": TRIMMED, "app.py": ""})
    cli("check", "--write-baseline", "known.json")
    assert rules("tests/test_bot.py") == ["history-truncated"]
    assert rules("--baseline", "known.json", "tests/test_bot.py") == []


def test_since_reads_a_submodule_at_the_commit_that_was_pinned(project, tmp_path):
    commit(tmp_path / "library", {"old.py": TRIMMED})
    commit(project, {"app.py": ""})
    git(project, "-c", "protocol.file.allow=always", "submodule", "add", tmp_path / "library", "library")
    commit(project, {})
    assert rules("--since", "HEAD") == []
    commit(project / "library", {"new.py": CLOCKED})
    assert rules("--since", "HEAD") == ["system-volatile"]


def run_action_step(step, context, runner):
    """`context` has the values of the expressions in the step's `env`."""
    assert "${{" not in step["run"]
    given = {key: context.get(value.split()[1], "") for key, value in step.get("env", {}).items()}
    environment = {**os.environ, **runner, **given, "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}
    return subprocess.run(["bash", "-eo", "pipefail", "-c", step["run"]], env=environment, capture_output=True)


def test_the_action(project, published, tmp_path):
    subprocess.run(
        [BIN / "check-jsonschema", "--builtin-schema", "vendor.github-actions", ROOT / "action.yml"], check=True
    )
    stale_base = commit(project, {"old.py": TRIMMED})
    git(project, "switch", "-qc", "topic")
    head = commit(project, {"$(touch ran) x/new.py": CLOCKED, "venv.py": "open('ran', 'w')", "##[error]x.py": "def"})
    git(project, "switch", "-q", "main")
    commit(project, {"from_another_change.py": TRIMMED})
    git(project, "merge", "-q", "--no-ff", "--no-edit", "topic")
    context = {
        "inputs.paths": "old.py\nfrom_another_change.py\n##[error]x.py\n$(touch ran) x\n",
        "inputs.since": stale_base,
        "inputs.sarif-file": "out.sarif",
        "github.event.pull_request.base.sha": stale_base,
        "github.event.pull_request.head.sha": head,
    }
    runner = {
        "RUNNER_TEMP": str(tmp_path),
        "GITHUB_ACTION_PATH": str(published[0]),
        "GITHUB_STEP_SUMMARY": "summary.md",
    }
    steps = yaml.safe_load((ROOT / "action.yml").read_text())["runs"]["steps"]
    installed, checked = (run_action_step(step, context, runner) for step in steps)
    assert (installed.returncode, checked.returncode) == (0, 1)
    assert checked.stdout.count(b"title=prefixlint (") == 1
    assert all(line.startswith(b"::error ") for line in checked.stdout.splitlines() if b"##[" in line)
    assert "system-volatile" in (project / "summary.md").read_text()
    assert "new.py" in (project / "out.sarif").read_text()
    assert not (project / "ran").exists()


def documented_yaml(heading):
    section = (ROOT / "docs/integrations.md").read_text().partition(f"## {heading}\n")[2].partition("\n## ")[0]
    return re.findall(r"```yaml\n(.*?)```", section, re.S)


@pytest.mark.parametrize(("heading", "schema"), [("GitHub", "github-workflows"), ("GitLab", "gitlab-ci")])
def test_the_documented_pipelines_are_valid(heading, schema, project):
    files = {f"{number}.yml": text for number, text in enumerate(documented_yaml(heading))}
    write(project, files)
    subprocess.run([BIN / "check-jsonschema", "--builtin-schema", f"vendor.{schema}", *files], check=True)


def test_the_gitlab_job_reports_on_both_branches_and_fails_only_for_what_is_new(project):
    script = "\n".join(yaml.safe_load(*documented_yaml("GitLab"))["prefixlint"]["script"][1:])

    def job(**variables):
        environment = {**os.environ, **variables, "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}
        status = subprocess.run(["sh", "-ec", script], env=environment).returncode
        return status, len(json.loads((project / "quality.json").read_text()))

    base = commit(project, {"old.py": TRIMMED})
    assert job() == (0, 1)
    commit(project, {"new.py": CLOCKED})
    assert job(CI_MERGE_REQUEST_DIFF_BASE_SHA=base) == (1, 2)
