"""Putting the guard on a project, and what `check` and `run` then say."""

import json
import subprocess
import sys

import loopback
import pytest
from support import CHAT, CLOCKED, CORPUS, REWRITTEN, TRIMMED, check_json, cli, commit, git, run_offline, sources, write

import prefixlint
from prefixlint.guard import codemod

BUILT = "client = anthropic.Anthropic()"


def guarded(project, files, *, status=0):
    write(project, files)
    done = cli("guard")
    assert done.exit_code == status, done.output
    after = sources(project)
    assert cli("guard").exit_code == status and sources(project) == after
    return {name: text for name, text in after.items() if files.get(name) != text}


def grades():
    return [(finding["path"], finding["severity"]) for finding in check_json()["findings"]]


@pytest.mark.parametrize(
    ("building", "wrapped"),
    [
        ("import anthropic as sdk\nclient = sdk.AsyncClient()", "sdk.AsyncClient()"),
        ("from anthropic import AnthropicVertex as Claude\nclient = Claude()", "Claude()"),
        ("sdk = __import__('anthropic')\nclient = sdk.Anthropic()", "sdk.Anthropic()"),
        ("the_anthropic = __import__('anthropic')\nclient = the_anthropic.Client()", "the_anthropic.Client()"),
        ("from compat import Sdk\nclient = Sdk()", "Sdk()"),
        ("kind = anthropic.Anthropic if input() else anthropic.AnthropicBedrock\nclient = kind()", "kind()"),
        ("KINDS = {'a': anthropic.Anthropic}\nclient = KINDS[input()]()", "KINDS[input()]()"),
        ("def make(kind):\n    return kind()\nclient = make(anthropic.Anthropic)", "kind()"),
        ("def make(kind=anthropic.Anthropic):\n    return kind()\nclient = make()", "kind()"),
        ("import functools\nmake = functools.partial(anthropic.Anthropic, timeout=1)\nclient = make()", "make()"),
        ("class Own(anthropic.Anthropic): ...\nclient = Own()", "Own()"),
        (
            "class P:\n    kind = anthropic.Anthropic\n    def make(self): return self.kind()\nclient = P().make()",
            "self.kind()",
        ),
        ("client: anthropic.Anthropic = anthropic.Anthropic().with_options(timeout=1)", "anthropic.Anthropic()"),
    ],
)
def test_a_client_is_found_however_it_is_built(project, building, wrapped):
    files = {"bot.py": REWRITTEN.replace(BUILT, building), "compat.py": "from anthropic import Anthropic as Sdk\n"}
    changed = guarded(project, files)
    assert changed.keys() == {"bot.py", "claude_guard.py"}
    assert changed["bot.py"].count("guard(") == 1 and f"guard({wrapped})" in changed["bot.py"]
    assert grades() == [("bot.py", "warning")]


MAIN = '\nif __name__ == "__main__":\n    pass\n'
LAYOUTS = {
    "a script": ({"bot.py": CHAT}, "claude_guard.py", ["bot.py"]),
    "a script in a folder": ({"tools/bot.py": CHAT + MAIN}, "tools/claude_guard.py", ["tools/bot.py", "-m tools.bot"]),
    "relative imports": (
        {
            "app/__init__.py": "",
            "app/keys.py": "",
            "app/llm/__init__.py": "",
            "app/llm/bot.py": "from .. import keys\n" + CHAT,
        },
        "app/claude_guard.py",
        ["-m app.llm.bot"],
    ),
    "a namespace around the package": (
        {"firm/desk/__init__.py": "", "firm/desk/keys.py": "", "firm/desk/bot.py": "import firm.desk.keys\n" + CHAT},
        "firm/desk/claude_guard.py",
        ["-m firm.desk.bot"],
    ),
    "a folder with no __init__": (
        {"main.py": "import core.bot\n", "core/bot.py": CHAT},
        "core/claude_guard.py",
        ["main.py"],
    ),
    "a package that is run as scripts": (
        {"app/__init__.py": "", "app/keys.py": "", "app/bot.py": "import keys\n" + CHAT},
        "app/claude_guard.py",
        ["app/bot.py"],
    ),
    "a script beside its package": (
        {"app/__init__.py": "", "app/bot.py": CHAT, "main.py": "import app.bot\n" + CHAT},
        "app/claude_guard.py",
        ["main.py"],
    ),
    "a package whose modules import each other by bare names": (
        {"api/__init__.py": "", "api/main.py": "import bot\n", "api/bot.py": CHAT},
        "api/claude_guard.py",
        ["api/main.py"],
    ),
    "a script in a package": (
        {"app/__init__.py": "", "app/bot.py": CHAT + "print()\n"},
        "app/claude_guard.py",
        ["app/bot.py", "-m app.bot"],
    ),
    "a file that imports from the folder above": (
        {"keys.py": "", "jobs/bot.py": "import keys\n" + CHAT},
        "claude_guard.py",
        ["-m jobs.bot"],
    ),
    "a star import of it": (
        {"bot.py": CHAT, "main.py": "guard = 1\nfrom bot import *\nassert guard == 1\n"},
        "claude_guard.py",
        ["main.py"],
    ),
    "a folder of plug-ins": (
        {"cogs/__init__.py": "", "cogs/bot.py": CHAT, "main.py": 'name = "bot"\n__import__(f"cogs.{name}")\n'},
        "claude_guard.py",
        ["main.py"],
    ),
    "a module that a framework imports": (
        {"app/__init__.py": "", "app/urls.py": "", "app/commands/__init__.py": "", "app/commands/bot.py": CHAT},
        "app/claude_guard.py",
        ["-m app.commands.bot"],
    ),
    "a name that is taken": ({"bot.py": "guard = 1\n" + CHAT + "assert guard == 1\n"}, "claude_guard.py", ["bot.py"]),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_one_copy_goes_where_the_program_can_import_it(project, layout):
    files, copy, commands = LAYOUTS[layout]
    sdk = {"anthropic.py": "class Anthropic: ...\n"}  # The real one is slow to import.
    write(project.parent / "site", sdk)
    assert guarded(project, files).keys() - files.keys() == {copy}
    for command in commands:
        subprocess.run(
            [sys.executable, "-B", *command.split()], check=True, env={"PYTHONPATH": str(project.parent / "site")}
        )


def test_a_file_keeps_its_line_ends_and_encoding(project):
    code = ('# coding: latin-1\n"""Café."""\n' + CHAT).replace("\n", "\r\n")
    write(project, {"bot.py": code.encode("latin-1")})
    assert cli("guard").exit_code == 0
    wanted = code.replace("anthropic\r\n", "anthropic\r\n\r\nfrom claude_guard import guard\r\n")
    assert (project / "bot.py").read_bytes() == wanted.replace(
        "anthropic.Anthropic()", "guard(anthropic.Anthropic())"
    ).encode("latin-1")


def test_tests_are_left_alone_and_only_an_older_copy_is_renewed(project, monkeypatch):
    assert guarded(project, {"bot.py": CHAT, "tests/test_bot.py": CHAT}).keys() == {"bot.py", "claude_guard.py"}
    newer = codemod.source().replace(b"guard, version 1", b"guard, version 99")
    with monkeypatch.context() as patch:
        patch.setattr(codemod, "source", lambda: newer)
        assert "Renewed claude_guard.py" in cli("guard").stderr
    assert cli("guard").exit_code == 0 and (project / "claude_guard.py").read_bytes() == newer


def test_another_module_of_that_name_is_not_overwritten(project):
    assert guarded(project, {"bot.py": CHAT, "claude_guard.py": "RULES = []\n"}, status=1) == {}


@pytest.mark.parametrize(
    ("files", "said"),
    [
        ({"bot.py": CHAT, "pyproject.toml": '[project]\nname = "bot"\n'}, "a wheel would lack"),
        ({"bot.py": "import anthropic; client = anthropic.Anthropic()\n"}, "shares its line"),
        ({"add_ons/bot.py": CHAT, "main.py": "from importlib.util import spec_from_file_location\n"}, "loaded by path"),
    ],
)
def test_a_file_that_could_not_import_it_is_left_alone(project, files, said):
    assert guarded(project, files, status=1) == {} and said in cli("guard").stderr


def test_a_missing_copy_does_not_count_and_is_put_back(project):
    whole = guarded(project, {"bot.py": REWRITTEN, "prefixlint.toml": 'exclude = ["claude_guard.py"]'})
    (project / "claude_guard.py").unlink()
    assert grades() == [("bot.py", "error")]
    assert guarded(project, {"bot.py": whole["bot.py"]}) == {"claude_guard.py": whole["claude_guard.py"]}


def test_an_unrelated_client_does_not_stand_for_one_that_is_not_found(project):
    code = REWRITTEN.replace(BUILT, "client = getattr(anthropic, input())()\nanthropic.Anthropic().models.list()")
    after = guarded(project, {"bot.py": code})["bot.py"]
    assert grades() == [("bot.py", "warning")]
    write(project, {"bot.py": after.replace("guard_process()", "")})
    assert grades() == [("bot.py", "error")]


BODY = '{"model": "claude-fable-5-1", "max_tokens": 9, "messages": history}'
POSTING = f"""{{imports}}
history = []
def ask(question):
    history.append({{{{"role": "user", "content": question}}}})
    history[0] = {{{{"role": "user", "content": question}}}}
    reply = {{post}}("https://api.anthropic.com/v1/messages", json={BODY.replace("{", "{{").replace("}", "}}")}).json()
    history.append({{{{"role": "assistant", "content": reply["content"]}}}})
"""


@pytest.mark.parametrize(
    ("imports", "post", "line"),
    [
        ("import httpx\nhttp = httpx.Client()", "http.post", "http = guard(httpx.Client())"),
        ("import httpx", "httpx.post", "guard_process()"),
        ("import requests", "requests.post", "guard_process()"),
    ],
)
def test_plain_http_is_guarded(project, imports, post, line):
    assert line in guarded(project, {"bot.py": POSTING.format(imports=imports, post=post)})["bot.py"].splitlines()
    assert grades() == [("bot.py", "warning")]


@pytest.mark.parametrize(
    ("code", "advice"),
    [
        (REWRITTEN.replace(BUILT, "from outside import client"), "write `client = guard(client)`"),
        (
            POSTING.format(imports="import aiohttp\nhttp = aiohttp.ClientSession()", post="http.post"),
            "httpx or requests",
        ),
        (sources(CORPUS / "static" / "bedrock_converse.py")["main.py"], "AnthropicBedrock"),
        (sources(CORPUS / "frameworks" / "openai_gateway.py")["main.py"], "gateway"),
    ],
    ids=["handed in", "aiohttp", "converse", "gateway"],
)
def test_a_route_that_cannot_be_guarded_is_named(project, code, advice):
    assert guarded(project, {"bot.py": code}, status=1) == {}
    said = cli("guard").stderr
    assert "bot.py:" in said and advice in said


def test_a_client_that_is_guarded_by_hand_counts(project):
    code = REWRITTEN.replace(BUILT, "import claude_guard, outside\nclient = claude_guard.guard(outside.client)")
    assert guarded(project, {"bot.py": code, "claude_guard.py": codemod.source().decode()}) == {}
    assert grades() == [("bot.py", "warning")]


@pytest.mark.parametrize(("code", "severity"), [(CLOCKED, "note"), (TRIMMED, "note"), (REWRITTEN, "warning")])
def test_behind_the_guard_an_edit_is_graded_by_what_it_costs(project, code, severity):
    guarded(project, {"bot.py": code})
    assert grades() == [("bot.py", severity)]


def test_a_second_client_is_judged_by_itself(project):
    first = guarded(project, {"bot.py": REWRITTEN})["bot.py"]
    second = REWRITTEN.replace("client", "other").replace("history", "turns").replace("def ask", "def tell")
    write(project, {"bot.py": first + second})
    assert grades() == [("bot.py", "warning"), ("bot.py", "error")]


def test_it_is_the_last_fix_and_findings_share_it(project):
    commit(project, sources(CORPUS / "layered"))
    first, second = check_json()["findings"]
    assert first["fix"] == second["fix"] and (first["declined"], first["fix"]["safety"]) == ("", "unsafe")
    assert first["fix"]["creates"] == ["shop/claude_guard.py"] and cli("check", "--diff").stdout == ""
    (project.parent / "fix.patch").write_text(cli("check", "--diff", "--unsafe-fixes").stdout)
    git(project, "apply", "../fix.patch")
    patched = sources(project)
    git(project, "stash", "--include-untracked")
    assert loopback.run(project).refusals
    meant = loopback.run(project, enforces=False)
    cli("check", "--fix", "--unsafe-fixes")
    assert sources(project) == patched
    after = loopback.run(project)
    assert (after.refusals, after.output) == ([], meant.output)
    assert [finding["fix"] for finding in check_json()["findings"]] == [None, None]


@pytest.mark.parametrize("form", ["text", "markdown", "rdjson", "github", "gitlab", "sarif"])
def test_each_format_offers_it_and_a_comment_only_names_the_new_file(form):
    shown = prefixlint.render(prefixlint.check_sources({"a.py": REWRITTEN}), form)
    assert codemod.TITLE in shown and ("def guard_process" in shown) == (form == "sarif")
    assert form not in ("markdown", "rdjson") or ("+client = guard(" in shown and "It also adds" in shown)


def test_a_sweeps_patch_adds_it(project):
    commit(project / "shop", {"bot.py": REWRITTEN})
    cli("sweep", "shop", "--out", "out", "--fix", "--unsafe-fixes")
    git(project / "shop", "apply", *(project / "out").rglob("*.patch"))
    assert (project / "shop" / "claude_guard.py").read_bytes() == codemod.source()
    assert json.loads((project / "out" / "summary.json").read_text())["repositories"][0]["patched"] == 1


def test_run_puts_lost_thinking_on_the_cut_and_not_on_a_clock_beside_it(project):
    source = "from datetime import datetime\n" + CHAT.replace('"Help."', 'f"It is {datetime.now()}."')
    source = source.replace("messages=history", "messages=history[-3:]")
    guarded(project, {"main.py": source + 'for question in "abcde":\n    ask(question)\n'})
    report = run_offline("main.py")
    lossy = [finding["rule"] for finding in report["findings"] if "the guard left out" in finding["seen"]]
    assert (lossy, report["summary"]["conversations"]) == (["history-truncated"], 1)


def test_run_reports_the_wire_and_what_the_guard_dropped(project):
    guarded(project, {"main.py": REWRITTEN + 'for number in range(3):\n    ask(f"Question {number}")\n'})
    report = run_offline("main.py")
    (finding,), (dropped,) = report["findings"], report["run"]["dropped"]
    assert (finding["rule"], finding["severity"], report["errors"]) == ("history-rewritten", "warning", [])
    assert "the guard left out" in finding["seen"]
    assert (dropped["path"], dropped["message"]) == (
        "main.py",
        "from 2 of the replies in 2 requests, as `messages` changed",
    )
    write(
        project, {"main.py": guarded(project, {"main.py": CLOCKED + 'ask("A")\ntime.sleep(1)\nask("B")\n'})["main.py"]}
    )
    report = run_offline("main.py")
    assert (report["findings"], report["run"]["dropped"]) == ([], [])
