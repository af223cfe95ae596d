"""Where a fix cannot show that it is harmless, it steps down to another, or declines."""

import json
from types import SimpleNamespace

import pytest
from support import CHAT, CLOCKED, TRIMMED, check_json, cli, script, write

import prefixlint
from prefixlint.fixes import planner
from prefixlint.fixes.recipes import carrying

pytestmark = pytest.mark.usefixtures("without_guard")
COMPACTS, STRIPS = "compact_20260112", "_without_thinking("
TOOLS = 'A = {"name": "a"}\nB = {"name": "b"}'
PICKED = 'tools=[A, B] if "b" in question else [A], messages=history'


def result(code, others=None, **settings):
    return prefixlint.check_sources({"a.py": code, **(others or {})}, prefixlint.Settings(**settings), fixes="unsafe")


def added(code, others=None, **settings):
    report = result(code, others, **settings)
    assert not report.findings
    return "\n".join(line[1:] for line in report.patch.splitlines() if line.startswith("+"))


def declined(code):
    report = result(code)
    assert report.patch == ""
    return " ".join(finding.declined for finding in report.findings)


@pytest.mark.parametrize(
    "code",
    [
        script('if question == "/forget":\n    del history[:-2]'),
        script('if question == "/forget":\n    trim()', setup="def trim():\n    del history[:-2]"),
        CHAT + "\n\ndef trim():\n    del history[:-2]\n",
        script("if time.time() > DEADLINE:\n    del history[:-2]", setup="DEADLINE = 5"),
    ],
    ids=["command", "command in the caller", "handler", "retention"],
)
def test_a_cut_that_is_not_for_size_stays(code):
    report = result(code)
    assert [finding.rule for finding in (*report.fixed, *report.findings)] == ["history-truncated"]
    assert COMPACTS not in report.patch and (STRIPS in report.patch or report.findings[0].declined)


def test_a_cut_for_size_goes_whatever_it_is_called():
    helper = "def redact():\n    if len(history) > 9:\n        del history[:-9]"
    assert COMPACTS in added(script("redact()", setup=helper))


def test_a_question_that_is_stored_masked_stays_masked():
    code = CHAT.replace('    history.append({"role": "user", "content": question})\n', "").replace(
        "messages=history)",
        'messages=history + [{"role": "user", "content": question}])\n'
        '    history.append({"role": "user", "content": re.sub("[0-9]", "#", f"{question[:9]}")})',
    )
    assert result("import re\n" + code).patch == ""


@pytest.mark.parametrize("model", ["args.model", 'os.getenv("MODEL", "claude-fable-5-1")'])
def test_a_model_that_is_not_known_gets_no_system_message(model):
    code = "import os\nfrom cli import args\n" + CLOCKED.replace('"claude-fable-5-1"', model)
    assert "_with_context(" in added(code)
    assert prefixlint.check_sources({"a.py": code}, fixes="safe").patch == ""


def test_an_instruction_that_can_be_withdrawn_expires():
    building = 'system = "Help."\nif "!" in question:\n    system += f" Closed as of {time.time()}."'
    assert '"clear_at": "next_user_message"' in added(script(building, "system=system, messages=history"))


def test_a_beta_goes_in_a_header_and_the_call_stays():
    code = added(script(arguments=PICKED, setup=TOOLS))
    assert 'extra_headers={"anthropic-beta": "mid-conversation-tool-changes' in code
    assert ".beta." not in code


WRAPPED = """
class Metered:
    def __init__(self):
        self.messages = anthropic.Anthropic().messages
client = Metered()"""
SHARED = """
def send(turns, model="claude-fable-5-1"):
    return client.messages.create(model=model, max_tokens=9, messages=turns)

def ask(question):
    send([{"role": "user", "content": question}], "claude-haiku-4-5")
    history.append({"role": "user", "content": question})
    history.append({"role": "assistant", "content": send(history[-5:]).content})
"""


@pytest.mark.parametrize(
    ("code", "others"),
    [
        (script("del history[:-5]", setup=WRAPPED), {}),
        ("from anthropic.types import Usage\n" + TRIMMED, {}),
        (TRIMMED, {"test_a.py": 'import a\npatch("a.client.messages.create")'}),
        (script("del history[:-5]", after='print([b for b in reply.content if "thinking" not in b.type][0].text)'), {}),
        (script("del history[:-5]", after="print(len(history))"), {}),
        (CHAT.partition("def ask")[0] + SHARED, {}),
        (
            script(
                arguments="messages=[NOTE, *history[-5:]] if len(history) > 5 else history",
                setup='NOTE = {"role": "user", "content": "cut"}',
            ),
            {},
        ),
        (TRIMMED, {"requirements.txt": "anthropic==0.75.0\n"}),
        (TRIMMED, {"pyproject.toml": 'dependencies = ["anthropic[bedrock]>=0.3,<0.50"]'}),
        (TRIMMED, {"pyproject.toml": 'anthropic = "^0.40.0"'}),
        (TRIMMED, {"uv.lock": 'name = "anthropic"\nversion = "0.40.0"'}),
    ],
    ids=["wrapper", "class", "mock", "first block", "count", "haiku", "marker", "pin", "range", "caret", "lock"],
)
def test_compaction_steps_down_where_something_is_not_ready(code, others):
    fix = added(code, others)
    assert STRIPS in fix
    assert COMPACTS not in fix


@pytest.mark.parametrize(
    "line", ["anthropic>=0.40", "anthropic==2.25.0", "anthropic~=0.40", "langchain-anthropic==0.1"]
)
def test_a_requirement_that_allows_a_new_release_is_no_obstacle(line):
    assert COMPACTS in added(TRIMMED + "    print(reply.content[-1].text)\n", {"requirements.txt": line})


def test_a_new_pin_is_seen_through_the_cache(project):
    write(project, {"a.py": TRIMMED})
    assert "compact" in check_json()["findings"][0]["fix"]["title"]
    write(project, {"requirements.txt": "anthropic==0.40.0"})
    assert "Strip" in check_json()["findings"][0]["fix"]["title"]


def test_a_limit_stays_while_the_request_would_still_be_refused():
    code = script("del history[:-5]", "system=vendor.prompt(time.time()), messages=history", "import vendor")
    assert "would still be refused" in declined(code)


def test_a_tool_with_a_cache_marker_is_not_deferred():
    assert "DECLARED_TOOLS = [A, B]" in added(script(arguments=PICKED, setup=TOOLS[:-1] + ', "cache_control": {}}'))


def test_tools_that_are_left_out_need_only_tool_choice():
    code = script(
        arguments='tools=T if "b" in question else anthropic.NOT_GIVEN, messages=history', setup='T = [{"name": "a"}]'
    )
    assert 'tool_choice={"type": "auto" if "b" in question else "none"}' in added(code)


def test_a_toolset_is_not_switched_by_name():
    toolset = 'A = {"name": "a"}\nB = {"type": "mcp_toolset", "mcp_server_name": "docs"}'
    assert "toolset" in declined(script(arguments=PICKED, setup=toolset))


def test_a_null_compaction_summarizes_nothing():
    names = {}
    exec(carrying.SINCE_COMPACTION.replace("$name", "since"), names)
    turns = [
        {"content": "a"},
        *({"content": [{"type": "compaction", "content": summary}]} for summary in ("summary", None)),
    ]
    assert names["since"](turns) == turns[1:]


def test_a_fix_is_verified_against_rules_that_are_not_selected(monkeypatch):
    def careless(job):
        job.editor.replace(job.node, "history.insert(0, {'role': 'system', 'content': 'x'})")
        return job.finish("Careless")

    monkeypatch.setitem(planner.RECIPES, "history-truncated", (careless,))
    assert result(TRIMMED, select=("history-truncated",)).patch == ""


def test_a_fix_that_would_be_rolled_back_is_not_offered(monkeypatch):
    monkeypatch.setitem(planner.RECIPES, "history-truncated", (lambda job: job.finish("Nothing"),))
    (finding,) = prefixlint.check_sources({"a.py": TRIMMED}).findings
    assert finding.fix is None
    assert "rolled back" in finding.declined


def stored(building, content):
    code = script(arguments="tools=T, messages=history", setup='T = [{"name": "a"}]')
    store = '    history.append({"role": "assistant", "content": '
    lines = "".join(f"    {line}\n" for line in building.splitlines())
    return code.replace(store + "reply.content", lines + store + content)


def test_a_converter_goes_with_the_copy_that_it_made():
    converter = 'def plain(b):\n    if b.type in ("text", "tool_use"):\n        return b\n    raise ValueError\n'
    patch = result(stored("kept = [plain(b) for b in reply.content]", "kept") + converter).patch
    assert "-    kept = [plain(b)" in patch


def test_a_turn_for_each_tool_call_does_not_repeat_the_reply():
    building = 'for b in reply.content:\n    if b.type == "tool_use":\n        kept = []\n        kept.append(b)'
    code = stored(building, "kept").replace(
        '\n    history.append({"role": "assistant"', '\n            history.append({"role": "assistant"'
    )
    assert "a turn of its own" in declined(code)


def test_a_length_guard_is_not_doubled():
    code = script(arguments="messages=history[-5:] if len(history) > 5 else history")
    assert added(code, trim_strategy="strip-thinking").count("len(history) > 5") == 1


def test_a_fault_in_a_fix_costs_that_fix(project, monkeypatch):
    monkeypatch.delenv("PREFIXLINT_DEBUG")
    monkeypatch.setitem(planner.RECIPES, "history-truncated", (lambda job: [][0],))
    write(project, {"a.py": TRIMMED, "b.py": CLOCKED})
    report = check_json("--no-cache")
    assert [bool(finding["fix"]) for finding in report["findings"]] == [False, True]
    assert [(error["path"], "IndexError" in error["message"]) for error in report["errors"]] == [("a.py", True)]


def test_a_fault_in_a_trace_is_named_and_the_parts_are_still_judged(project, monkeypatch):
    from prefixlint.analyzer.frontend.syntax import ir
    from prefixlint.analyzer.interpreter.semantics import statements

    monkeypatch.delenv("PREFIXLINT_DEBUG")
    monkeypatch.setitem(statements.STATEMENTS, ir.Delete, lambda *_: [][0])
    write(project, {"a.py": TRIMMED, "b.py": CLOCKED})
    report = check_json("--no-cache")
    assert [finding["path"] for finding in report["findings"] if finding["severity"] == "error"] == ["a.py", "b.py"]
    assert [error["path"] for error in report["errors"]] == ["a.py"]


def test_lines_of_a_prompt_are_not_magics(project):
    code = CLOCKED.replace(
        'f"Help. It is {time.ctime()}."', 'f"""It is {time.ctime()}.\n!Never refund.\nUnsure?\nAsk."""'
    )
    cells = [{"cell_type": "code", "source": source} for source in ("pip install anthropic", code)]
    write(project, {"a.ipynb": json.dumps({"cells": cells})})
    assert cli("check", "--fix").exit_code == 0
    assert "!Never refund.\nUnsure?\nAsk." in json.loads((project / "a.ipynb").read_text())["cells"][1]["source"]


def test_a_prompt_that_is_read_by_its_place_stays_in_the_history():
    code = CHAT.replace("history = []", 'history = [{"role": "system", "content": "Help."}]')
    code = code.replace(' system="Help.",', "")
    assert "system=" in added(code)
    assert "indexes the history" in declined(code + '    print(history[0]["content"])\n')


def test_tools_that_may_be_empty_get_no_tool_choice():
    code = script("tools = load(question)", "tools=tools if tools else None, messages=history", "from a import load")
    report = result(code)
    assert [finding.rule for finding in (*report.fixed, *report.findings)] == ["tools-changed"]
    assert "tool_choice" not in report.patch


@pytest.mark.parametrize(
    "code",
    [
        script(
            "trim(question)", setup='def trim(text):\n    if "bye" not in text:\n        return\n    del history[:-2]'
        ),
        script('keep = 2 if "bye" in question else 99\ndel history[:-keep]'),
        script('if sum(word in question for word in ("a", "b")) > 0:\n    del history[:-2]'),
        script("if len(question) > 9:\n    del history[:-2]"),
        script("del history[:-LIMIT]", setup="LIMIT = 99\ndef forget():\n    global LIMIT\n    LIMIT = 2"),
    ],
    ids=["early return", "bound", "count of words", "length of other text", "bound set by a handler"],
)
def test_a_cut_that_anything_but_size_controls_keeps_cutting(code):
    assert STRIPS in added(code)
    assert COMPACTS not in added(code)


def test_a_limit_from_a_setting_and_an_estimate_of_tokens_is_a_size():
    setup = 'import os\nLIMIT = int(os.getenv("LIMIT", "9"))\n'
    assert COMPACTS in added(script("if len(str(history)) // 4 > LIMIT:\n    del history[:2]", setup=setup))


def test_no_fix_sends_a_message_twice(monkeypatch):
    def careless(job):
        job.editor.replace(job.node, "history")
        return job.finish("Careless")

    monkeypatch.setitem(planner.RECIPES, "history-truncated", (careless,))
    assert "twice" in declined(script(arguments="messages=history[:1] + history[-4:]"))


def test_a_reply_with_no_text_still_raises():
    fix = added(CHAT + "    return reply.content[0].text\n", target_model="claude-fable-5-1")
    with pytest.raises(IndexError):
        eval(fix.splitlines()[-1].replace("return", "").strip(), {"reply": SimpleNamespace(content=[])})


@pytest.mark.parametrize("body", ["len(history) // 2", "history[-2]", '[LABELS[one["role"]] for one in history]'])
def test_a_reader_that_nothing_calls_keeps_a_fix_from_being_safe(body):
    assert prefixlint.check_sources({"a.py": CLOCKED}, fixes="safe").patch
    assert not prefixlint.check_sources({"a.py": f"{CLOCKED}def read():\n    return {body}\n"}, fixes="safe").patch


def test_a_fix_to_the_prompt_of_a_history_from_outside_is_unsafe():
    code = CLOCKED.replace("history = []", "").replace("ask(question)", "ask(history, question)")
    (finding,) = (finding for finding in prefixlint.check_sources({"a.py": code}).findings if finding.fix)
    assert (finding.fix.safety, "Stored conversations" in finding.fix.note) == ("unsafe", True)


def test_nothing_is_put_after_a_paused_turn():
    loop = CLOCKED.replace("def ask(question):", "question = input()\nwhile True:")
    asked = '    history.append({"role": "user", "content": question})\n'
    code = loop.replace(asked, "") + '    if reply.stop_reason == "pause_turn":\n        continue\n' + asked
    assert "user turn" in declined(code.replace("while True:", asked.lstrip() + "while True:"))


@pytest.mark.parametrize("model", ["claude-sonnet-5-5", "claude-mythos-preview"])
def test_a_model_that_may_not_heed_a_system_message_gets_none(model):
    assert "_with_context(" in added(CLOCKED.replace("claude-fable-5-1", model))


def test_a_reminder_with_a_cache_marker_gets_no_clear_at():
    reminder = '{"role": "user", "content": [{"type": "text", "text": "Be brief.", "cache_control": {}}]}'
    fix = added(script(arguments=f"messages=history + [{reminder}]"))
    assert ("history.append(extra)" in fix, "clear_at" in fix) == (True, False)


def test_a_toolset_with_only_a_type_is_not_switched_by_name():
    assert "toolset" in declined(script(arguments=PICKED, setup='A = {"type": "computer_toolset"}\nB = {"name": "b"}'))


def test_compaction_is_asked_only_of_a_platform_that_has_it():
    on_bedrock = TRIMMED.replace("Anthropic()", "AnthropicBedrock()")
    assert STRIPS in added(on_bedrock)
    assert COMPACTS in added(on_bedrock.replace("fable-5-1", "fable-5-2"))


def test_compaction_beside_tools_forbids_a_tool_call():
    assert "Call no tool" in added(script("del history[:-5]", "tools=[A], messages=history", TOOLS))


BUILDERS = {
    "masks what it has joined": """parts = ["Help."]
    parts.append(f"At {time.time()}: 4711.")
    return " ".join(parts).replace("4711", "#")""",
    "masks later": 'text = "Help."\n    text += f" At {time.time()}: 4711."\n    text = mask(text)\n    return text',
    "has an effect": """ticket = open_ticket()
    return f"Help at {ticket.desk}. It is {time.time() + ticket.offset}." """,
}


@pytest.mark.parametrize("kind", BUILDERS)
def test_a_builder_is_split_only_if_it_returns_its_text_untouched(kind):
    setup = f"from desk import mask, open_ticket\n\ndef prompt():\n    {BUILDERS[kind]}"
    assert declined(script(arguments="system=prompt(), messages=history", setup=setup))


def test_a_builder_is_split_only_if_it_is_called_by_name():
    builder = {"prompts.py": 'import time\n\ndef prompt():\n    return f"Help. It is {time.time()}."\n'}
    by_name = script(arguments="system=prompt(), messages=history", setup="from prompts import prompt")
    assert "prompt_update()" in added(by_name, builder)
    assert (
        result(script(arguments="system=prompts.prompt(), messages=history", setup="import prompts"), builder).patch
        == ""
    )


@pytest.mark.parametrize(("before", "is_inlined"), [("", True), ("advice = question.upper", False)])
def test_a_helper_is_not_inlined_where_a_local_hides_a_function_that_it_calls(before, is_inlined):
    helpers = (
        'def advice():\n    return "Be brief."\n'
        'def reminded(history):\n    return history + [{"role": "user", "content": advice()}]'
    )
    patch = result(script(before, "messages=reminded(history)", helpers)).patch
    assert any(line.startswith("+") and "advice()" in line for line in patch.splitlines()) == is_inlined
