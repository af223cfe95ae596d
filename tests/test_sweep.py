import json
import os
import socket

import pytest
from support import CHAT, CLOCKED, ROOT, TRIMMED, cli, commit, git, rules, write

from prefixlint.check.settings import UsageError
from prefixlint.sweep import executors, omissions, sources


@pytest.fixture
def repositories(project):
    commit(project / "bad", {"a.py": TRIMMED, "<script>.py": CLOCKED.replace("Help.", "<img src=x>.")})
    commit(project / "good", {"a.py": CHAT})
    return [project / "good", (project / "bad").as_uri()]


def summary(folder):
    return json.loads((folder / "summary.json").read_text())


def test_a_sweep_writes_results_patches_and_reports(project, repositories):
    write(
        project,
        {
            "bad/.git/hooks/post-checkout": "#!/bin/sh\ntouch ran\n",
            "list.txt": f"\ufeff# ours\r\n{repositories[0]}\r\n",
        },
    )
    assert cli("sweep", repositories[1], "--from", "list.txt", "--out", "out", "--fix").exit_code == 1
    worst, clean = summary(project / "out")["repositories"]
    assert (worst["errors"], worst["fixed"], worst["fixable"], clean["errors"]) == (2, 1, 1, 0)
    assert worst["commit"] == git(project / "bad", "rev-parse", "HEAD")
    assert git(project / "bad", "status", "--short") == ""
    git(project / "bad", "apply", project / "out" / worst["patch"])
    assert rules("bad") == ["history-truncated"]
    page = (project / "out/report.html").read_text()
    assert "&lt;img src=x&gt;" in page
    assert "<img" not in page
    assert "<script" not in page
    assert "| history-truncated | 1 |" in (project / "out/summary.md").read_text()


def test_it_resumes_until_the_commit_or_the_settings_change(project, repositories):
    def sweep(*more):
        return cli("sweep", *repositories, "--out", "out", *more).stderr

    assert "already done" not in sweep()
    assert "2 already done" in sweep()
    commit(project / "good", {"b.py": TRIMMED})
    assert "1 already done" in sweep()
    assert summary(project / "out")["totals"]["errors"] == 3
    assert "already done" not in sweep("--target-model", "claude-opus-5-6")


def test_a_failure_is_recorded_without_its_credentials(project, repositories, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        url = f"http://user:s3cret@127.0.0.1:{silent.getsockname()[1]}/a.git?token=t0ken"
        result = cli("sweep", url, "missing", repositories[0], "--out", "out")
    assert result.exit_code == 1
    assert summary(project / "out")["totals"] | {"failed": 2, "repositories": 3} == summary(project / "out")["totals"]
    everything = result.output + "".join(path.name + path.read_text() for path in (project / "out").iterdir())
    assert "s3cret" not in everything
    assert "t0ken" not in everything


def test_a_hang_is_a_timeout(project, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        cli("sweep", f"http://127.0.0.1:{silent.getsockname()[1]}/a.git", "--out", "out", "--timeout", "1")
    assert summary(project / "out")["repositories"][0]["status"] == "timeout"


def test_a_plain_folder_is_read_without_following_links_out(project):
    write(project, {"plain/a.py": TRIMMED, "private.py": CLOCKED})
    os.symlink(project / "private.py", project / "plain/b.py")
    cli("sweep", "plain", "--out", "out")
    (row,) = summary(project / "out")["repositories"]
    assert (row["errors"], row["unreadable"]) == (1, 1)


def test_each_file_takes_its_nearest_settings(project):
    quiet = '[tool.prefixlint]\nignore = ["history-truncated"]'
    commit(project / "mono", {"quiet/pyproject.toml": quiet, "quiet/a.py": TRIMMED, "loud/a.py": TRIMMED})
    cli("sweep", "mono", "--out", "out")
    (path,) = (project / "out").glob("mono-*.json")
    assert [finding["path"] for finding in json.loads(path.read_text())["findings"]] == ["loud/a.py"]


def test_a_released_result_still_opens():
    from prefixlint.sweep import page, summary

    results = {"bad": json.loads((ROOT / "tests/released/sweep-result-1.json").read_text())}
    overview = summary.summarize(results)
    assert overview["totals"]["errors"] == 1
    assert "history-truncated" in page.render(overview, results, ROOT / "tests/released")


def test_a_rerun_over_a_released_folder_redoes_it(project):
    write(project, {"bad/a.py": TRIMMED})
    cli("sweep", "bad", "--out", "out")
    (path,) = (project / "out").glob("bad-*.json")
    released = json.loads((ROOT / "tests/released/sweep-result-1.json").read_text())
    path.write_text(json.dumps(released | {"commit": json.loads(path.read_text())["commit"], "patch": None}))
    assert "already done" not in cli("sweep", "bad", "--out", "out").stderr
    assert json.loads(path.read_text())["requests"]


def test_each_repository_has_a_plain_state_and_a_short_name(project):
    codes = {
        "breaks": TRIMMED,
        "cache": TRIMMED.replace("reply.content", "reply.content[-1].text").replace(
            "=99,", '=99, cache_control={"type": "ephemeral"},'
        ),
        "lost": CHAT.replace("messages=history", "messages=client.load()"),
        "ours/app": CHAT,
        "theirs/app": "print()",
    }
    write(project, {f"{name}/a.py": code for name, code in codes.items()})
    cli("sweep", *codes, "missing", "--out", "out", "--target-model", "claude-opus-5-6")
    assert [
        (row["name"], row["state"], row["left"] + row["fixable"]) for row in summary(project / "out")["repositories"]
    ] == [
        ("breaks", "will break", 1),
        ("cache", "loses its cache", 1),
        ("lost", "not fully traced", 0),
        ("missing", "failed", 0),
        ("ours/app", "clean", 0),
        ("theirs/app", "no Claude code", 0),
    ]
    text = (project / "out/summary.md").read_text()
    assert text.startswith(
        "# 1 of 6 repositories will break, and 2 could not be checked in full\n\n- Judged for claude-opus-5-6, on 2"
    )
    assert "0 of 1 request followed" in text


def test_a_patch_comes_with_its_pull_request(project, repositories):
    cli("sweep", repositories[1], "--out", "out", "--fix", "--target-model", "claude-opus-5-6")
    (row,) = summary(project / "out")["repositories"]
    wrong, _, left, proof = (project / "out" / row["pull_request"]).read_text().split("\n## ")[1:]
    assert "`<script>.py:10`: the system prompt holds the clock" in wrong
    assert "`a.py:9`" in left
    assert "prefixlint run --offline --target-model claude-opus-5-6 --" in proof


def test_a_cluster_gives_the_same_results(project, repositories):
    from distributed import LocalCluster

    cli("sweep", *repositories, "--out", "local", "--fix")
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster:
        cli("sweep", *repositories, "--out", "far", "--fix", "--scheduler", cluster.scheduler_address)
    local, far = ({path.name: path.read_bytes() for path in (project / name).iterdir()} for name in ("local", "far"))
    assert local == far
    assert len(local) == 7


def test_a_cluster_without_a_worker_says_so():
    from distributed import LocalCluster

    said = []
    with LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster:
        list(executors.on_cluster([], cluster.scheduler_address, said.append))
    assert "no worker yet" in said[0]


def test_what_was_not_looked_at_is_never_called_clean(project):
    submodule = '[submodule "bot"]\n\tpath = vendor/bot\n\turl = ../bot\n'
    cases = {
        "1 rule not run (history-truncated)": {"a.py": TRIMMED, "prefixlint.toml": 'ignore = ["history-truncated"]'},
        "1 excluded file naming Claude (a.py)": {"a.py": TRIMMED, "prefixlint.toml": 'exclude = ["a.py"]'},
        "suppressions in 1 file (a.py)": {"a.py": "# prefixlint: ignore-file\n" + TRIMMED},
        "1 submodule (vendor/bot)": {".gitmodules": submodule},
        "1 file that may call Claude from another language (a.ts)": {"a.ts": 'import A from "@anthropic-ai/sdk";'},
    }
    for number, files in enumerate(cases.values()):
        commit(project / f"r{number}", files)
        write(project / f"r{number}-plain", files)
    done = cli("sweep", *sorted(project.glob("r*")), "--out", "out")
    rows = summary(project / "out")["repositories"]
    assert [(row["state"], *row["omitted"]) for row in rows] == [
        ("partly checked", omission) for omission in cases for _ in "ab"
    ]
    assert "Unknown: 10 of 10 repositories could not be checked in full" in done.stderr
    assert "Not all was checked" in done.stderr


@pytest.mark.parametrize(
    ("name", "code", "is_named"),
    [
        ("bot.rb", "Anthropic::Client.new", True),
        ("bot.mts", 'import { ChatAnthropic } from "@langchain/anthropic";', True),
        ("bot.ts", 'import { ConverseCommand } from "@aws-sdk/client-bedrock-runtime";', True),
        ("Bot.swift", "gateway.chat(model: .claudeSonnet)", True),
        ("menu.js", "// Written with Claude Code", False),
    ],
)
def test_claude_in_another_language_is_named_whatever_the_library(name, code, is_named):
    assert bool(list(omissions.of({name: code.encode()}, []))) is is_named


@pytest.mark.parametrize(
    ("location", "shown"),
    [
        ("https://git.invalid/one/@team/shop", None),
        ("https://gitbox/one/@team/shop", None),
        ("file:///srv/shop@2/app", None),
        ("work:team/shop", None),
        ("https://me:s3cret@git.invalid/one/@team/shop", "https://git.invalid/one/@team/shop"),
        ("https://me:s3@cr/et@git.invalid/shop?token=s3", "https://git.invalid/shop"),
        ("https://s3/cret@gitbox/shop", "https://gitbox/shop"),
    ],
)
def test_an_address_loses_its_credentials_and_nothing_else(location, shown):
    (source,) = sources.gather([location], None)
    assert source.is_remote and source.shown == (shown or location)


def test_addresses_that_cannot_be_told_apart_are_refused():
    with pytest.raises(UsageError, match="%40"):
        sources.gather(["https://gitbox/a@team/shop", "https://gitbox/b@team/shop"], None)


def test_a_sha256_repository_is_swept_and_resumed(project):
    git(project, "init", "-q", "--object-format=sha256", "shop")
    commit(project / "shop", {"a.py": TRIMMED})
    assert "1 of 1 repository will break" in cli("sweep", "shop", "--out", "out").stderr
    assert "1 already done" in cli("sweep", "shop", "--out", "out").stderr


def test_a_sweep_that_checked_nothing_says_so(project):
    said = cli("sweep", "missing", "gone", "--out", "out", "--target-model", "claude-opus-5-6").stderr
    assert "2 of 2 repositories could not be checked. Judged for claude-opus-5-6" in said
    refused = cli("sweep", "missing", "--out", "out", "--target-model", "gpt-5")
    assert refused.exit_code == 2 and "no Claude model" in refused.stderr
