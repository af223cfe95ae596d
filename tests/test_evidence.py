"""An error needs an edit that can run again and thinking that follows it. A guess is a note."""

import pytest
from support import CHAT, ROOT, cli, script, write

import prefixlint
from prefixlint.analyzer.assumptions import MEANINGS


@pytest.fixture(params=["traced", "judged"])
def either_way(request):
    if request.param == "judged":
        request.getfixturevalue("past_tracing_limit")


def edits(code, **others):
    report = prefixlint.check_sources({"bot.py": code, **others}, fixes="none")
    assert not report.errors
    return [finding for finding in report.findings if finding.rule not in ("history-unfollowed", "stored-prefix")]


def graded(code, **others):
    return [(finding.rule, finding.severity, finding.code.strip()) for finding in edits(code, **others)]


def alarms(code, **others):
    return [(rule, line) for rule, severity, line in graded(code, **others) if severity != "note"]


MARKS_THE_LAST = 'history[-1]["cache_control"] = {"type": "ephemeral"}'
BLANKS = 'for turn in history[:-4]:\n    turn["content"] = "[cleared]"'


@pytest.mark.parametrize(
    ("edit", "rule"), [("if len(history) > 9:\n    history.pop(0)", "history-truncated"), (BLANKS, "history-rewritten")]
)
def test_a_cache_marker_does_not_hide_an_edit_beside_it(edit, rule, either_way):
    found = graded(script(before=f"{edit}\n{MARKS_THE_LAST}"))
    assert [(name, severity) for name, severity, _ in found] == [(rule, "error")]


TWO_HISTORIES = """\
import anthropic

def send(turns):
    return anthropic.Anthropic().messages.create(model="claude-fable-5-1", max_tokens=9, messages=turns)

class Agent:
    def __init__(self):
        self.turns = []
    def ask(self, question):
        self.turns.append({"role": "user", "content": question})
        self.turns = self.turns[-20:]
        self.turns.append({"role": "assistant", "content": send(self.turns).content})

class Chat:
    def __init__(self):
        self.lines = []
    def ask(self, question):
        self.lines.append({"role": "user", "content": question})
        self.lines = self.lines[-8:]
        self.lines.append({"role": "assistant", "content": send(self.lines).content[-1].text})
"""


def test_thinking_in_one_history_is_no_evidence_for_another(either_way):
    assert graded(TWO_HISTORIES) == [
        ("history-truncated", "error", "self.turns = self.turns[-20:]"),
        ("history-truncated", "note", "self.lines = self.lines[-8:]"),
    ]


def test_an_edit_whose_thinking_is_unknown_is_a_warning_with_the_guard(past_tracing_limit):
    code = script(before="del history[:-9]", setup="import archive").replace("reply.content", "archive.pack(reply)")
    code = code.replace('{"role": "assistant", "content": archive.pack(reply)}', "archive.pack(reply)")
    [cut] = [found for found in prefixlint.check_sources({"bot.py": code}).findings if found.severity != "note"]
    assert (cut.rule, cut.severity) == ("history-truncated", "warning")
    assert "could not be shown or ruled out" in cut.message and "guard" in cut.fix.title


def test_every_finding_has_a_flow_and_names_its_guesses(either_way):
    [cut] = edits(script(before="del history[:-9]"))
    assert (cut.flow[0].line, cut.flow[-1].message) == (cut.line, "the request is sent")
    assert cut.assumes and set(cut.assumes) <= set(MEANINGS)


def test_the_text_report_leaves_out_the_flow_and_the_guesses(tmp_path, monkeypatch):
    write(tmp_path, {"bot.py": script(before="del history[:-9]")})
    monkeypatch.chdir(tmp_path)
    text = cli("check").stdout
    assert "history-truncated" in text and "called-again" not in text and "the request is sent" not in text


def test_the_manual_lists_every_guess():
    manual = (ROOT / "docs/tracing.md").read_text(encoding="utf-8")
    assert [name for name, meaning in MEANINGS.items() if f"| `{name}` | {meaning} |" not in manual] == []


@pytest.mark.parametrize("clock", ["time.monotonic()", "time.ctime()", "time.perf_counter()"])
def test_both_analyses_know_the_same_clocks(clock, either_way):
    code = script(arguments=f'system=f"Help. It is {{{clock}}}.", messages=history')
    assert [rule for rule, _ in alarms(code)] == ["system-volatile"]


def test_a_clock_in_a_helper_is_reported_where_the_prompt_takes_it(either_way):
    helper = 'def stamp():\n    now = time.localtime()\n    return time.strftime("%H:%M", now)'
    code = script('prompt = f"Help. It is {stamp()}."', "system=prompt, messages=history", helper)
    [clock] = edits(code)
    assert (clock.rule, clock.code.strip()) == ("system-volatile", 'prompt = f"Help. It is {stamp()}."')
    assert any(place.message.endswith("read here") for place in clock.related)


@pytest.mark.parametrize("method", ['partition("#")[0]', "swapcase()", "expandtabs()"])
def test_a_text_method_with_no_model_gives_another_text(method):
    pick = f"prompt = PROMPT.{method} if len(history) > 5 else PROMPT"
    code = script(pick, "system=prompt, messages=history", 'PROMPT = open("prompt.txt").read()')
    assert [rule for rule, _ in alarms(code)] == ["system-reassigned"]


WINDOW = """\
import threading, anthropic

class Window:
    def __init__(self, toolkit):
        self.turns, self.prompt = [], "Help."
        toolkit.button(command=self.apply)
        toolkit.button(command=self.submit)
        self.box = toolkit.box()
    def apply(self):
        text = self.box.get()
        if not text:
            return
        self.prompt = text
    def submit(self):
        self.turns.append({"role": "user", "content": self.box.get()})
        threading.Thread(target=self.work, args=(self.turns[-9:],)).start()
    def work(self, turns):
        client = anthropic.Anthropic()
        reply = client.messages.create(model="claude-fable-5-1", max_tokens=9, system=self.prompt, messages=turns)
        self.turns.append({"role": "assistant", "content": reply.content})
"""


def test_a_thread_is_followed_and_a_validated_input_is_no_latch(past_tracing_limit):
    assert [rule for rule, _ in alarms(WINDOW)] == ["system-reassigned", "history-truncated"]


PIPED = """\
import dataclasses, anthropic, toolz

@dataclasses.dataclass
class Message:
    role: str
    content: list

def to_api(turns: list[Message]):
    return toolz.pipe(turns, toolz.curried.map(dataclasses.asdict), list)

class Agent:
    def __init__(self):
        self.turns = []
    def ask(self, question):
        self.turns.append(Message(role="user", content=question))
        sent = to_api(self.turns[-9:])
        reply = anthropic.Anthropic().messages.create(model="claude-fable-5-1", max_tokens=9, messages=sent)
        self.turns.append(Message(role="assistant", content=reply.content))
"""


def test_a_declared_list_of_messages_is_followed_through_a_library(past_tracing_limit):
    assert alarms(PIPED) == [("history-truncated", "sent = to_api(self.turns[-9:])")]


TOOL_LOOP = """\
import anthropic
client = anthropic.Anthropic()

def run(task, tools):
    turns = [{"role": "user", "content": task}]
    body = {"model": "claude-fable-5-1", "max_tokens": 9, "messages": turns, "tools": tools}
    for step in range(9):
        CHANGE
        reply = client.messages.create(**body)
        turns.append({"role": "assistant", "content": reply.content})
        turns.append({"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a"}]})
"""


@pytest.mark.parametrize(
    ("change", "rules"),
    [('if step == 8: body.pop("tools")', ["tools-changed"]), ('if tools: body["tools"] = tools', [])],
)
def test_a_body_that_a_loop_sends_again_must_keep_its_tools(change, rules, past_tracing_limit):
    assert [rule for rule, _ in alarms(TOOL_LOOP.replace("CHANGE", change))] == rules


def side_call(body):
    lines = "".join(f"    {line}\n" for line in body.splitlines())
    return f"{CHAT}\n\ndef send(turns):\n    {SEND}\n\n\ndef aside():\n{lines}"


SEND = 'return client.messages.create(model="claude-fable-5-1", max_tokens=99, system="Help.", messages=turns)'
RETRIES = """\
for wording in ["Sum this up, briefly.", "Answer with text alone."]:
    if send([*history, {"role": "user", "content": wording + " Thank you."}]).content:
        break"""


@pytest.mark.parametrize("body", ["print(send(history[-4:]))", RETRIES])
def test_a_call_whose_reply_is_not_kept_raises_no_alarm(body, past_tracing_limit):
    assert alarms(side_call(body)) == []


def test_code_that_a_constant_switches_off_is_no_edit(past_tracing_limit):
    code = script(before="if TRIMS:\n    del history[:-9]", setup="TRIMS = FLAG")
    assert alarms(code.replace("FLAG", "False")) == []
    assert alarms(code.replace("FLAG", "True")) == [("history-truncated", "del history[:-9]")]


STYLED = """\
import anthropic
STYLES = {"plain": "Be plain.", "ornate": "Be ornate."}

class Writer:
    def __init__(self):
        self.turns, self.style = [], "plain"
    def prompt(self):
        return f"Help. {STYLES.get(self.style)}"
    def ask(self, question):
        self.turns.append({"role": "user", "content": question})
        client = anthropic.Anthropic()
        reply = client.messages.create(model="claude-fable-5-1", system=self.prompt(), messages=self.turns)
        self.turns.append({"role": "assistant", "content": reply.content})

writer = Writer()
while line := input():
    if line.startswith("/"):
        writer.style = line[1:]
    else:
        writer.ask(line)
"""


def test_a_field_that_picks_from_a_table_is_a_mode(either_way):
    assert [rule.partition("-")[0] for rule, _ in alarms(STYLED)] == ["system"]
    assert alarms(STYLED.replace("writer.style = line[1:]", "print(writer.style)")) == []


ADAPTERS = {
    "llm/claude.py": """\
import anthropic
class Claude:
    def answer(self, turns):
        reply = anthropic.Anthropic().messages.create(model="claude-fable-5-1", max_tokens=9, messages=turns)
        return {"role": "assistant", "content": reply.content[-1].text}
""",
    "llm/other.py": """\
class Other:
    def answer(self, turns):
        return self.client.post(turns).choices[0].message
""",
}
ANSWERS = """\
import llm.claude, llm.other
history = []
def ask(provider, question):
    history.append({"role": "user", "content": question})
    del history[:-9]
    history.append(provider.answer(history))
"""


def test_what_another_adapter_stores_is_no_thinking(past_tracing_limit):
    assert graded(ANSWERS, **ADAPTERS) == [("history-truncated", "note", "del history[:-9]")]


REPLACES = """\
sent = [turn.replace(content="[cleared]") if at < len(history) - 4 else turn for at, turn in enumerate(history)]"""


def test_a_copy_with_other_content_is_a_rewrite_and_no_guess(past_tracing_limit):
    assert [rule for rule, _ in alarms(script(REPLACES, "messages=sent"))] == ["history-rewritten"]


PROVIDER = """\
import anthropic

class Answer:
    def __init__(self, blocks, text):
        self.blocks, self.text = blocks, text

def plain(block):
    if block.type == "thinking":
        return {"type": "thinking", "thinking": block.thinking, "signature": block.signature}
    if block.type == "redacted_thinking":
        return {"type": "redacted_thinking", "data": block.data}
    return {"type": "text", "text": block.text}

def complete(messages, system="Help.", tools=()):
    client = anthropic.Anthropic()
    reply = client.messages.create(model="claude-fable-5-1", system=system, tools=tools, messages=messages)
    return Answer([plain(block) for block in reply.content], reply.content[-1].text)
"""
STORED_AS_TEXT = """\
from provider import complete

def recent(db):
    rows = db.execute("SELECT role, content FROM turns ORDER BY id DESC LIMIT 20").fetchall()
    return [{"role": row[0], "content": row[1]} for row in reversed(rows)]

def answer(db, question):
    turns = [*recent(db), {"role": "user", "content": question}]
    for _ in range(9):
        reply = complete(turns)
        turns.append({"role": "assistant", "content": reply.blocks})
        turns.append({"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a"}]})
    db.execute("INSERT INTO turns VALUES ('assistant', ?)", (reply.text,))
"""


def test_thinking_in_a_tool_loop_is_no_evidence_for_the_store_that_it_starts_from(past_tracing_limit):
    found = graded(STORED_AS_TEXT, **{"provider.py": PROVIDER})
    assert [(rule, severity) for rule, severity, _ in found] == [("history-truncated", "warning")]


CLOSES_IN_A_HELPER = """\
from provider import complete
TOOLS = [{"name": "search", "input_schema": {"type": "object"}}]

def for_wire(turns):
    return [dict(turn) for turn in turns]

def wrap_up(turns):
    return complete(for_wire(turns), tools=[])

def run(task):
    turns = [{"role": "user", "content": task}]
    for _ in range(9):
        reply = complete(for_wire(turns), tools=TOOLS)
        turns.append({"role": "assistant", "content": reply.blocks})
        turns.append({"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a"}]})
    return wrap_up(turns)
"""


def test_a_list_that_holds_its_own_replies_lives_on_in_a_helper(past_tracing_limit):
    found = graded(CLOSES_IN_A_HELPER, **{"provider.py": PROVIDER})
    assert found == [("tools-changed", "error", "return complete(for_wire(turns), tools=[])")]


BRIEFED = """\
from provider import complete

class Worker:
    def __init__(self):
        self.brief, self.turns = "Help.", []
    def run(self, task):
        turns = START
        for _ in range(9):
            turns.append({"role": "user", "content": task})
            turns.append({"role": "assistant", "content": complete(turns, system=self.brief).blocks})
    def chat(self, question):
        self.turns.append({"role": "user", "content": question})
        self.turns.append({"role": "assistant", "content": complete(self.turns).blocks})

def serve(worker: Worker):
    while line := input():
        worker.chat(line)
        if line.startswith("/"):
            worker.brief = line[1:]
        worker.run(line)
"""


@pytest.mark.parametrize(("start", "rules"), [("[]", []), ("self.turns", ["system-reassigned"])])
def test_a_new_prompt_is_an_edit_only_to_a_history_that_is_older(start, rules, past_tracing_limit):
    found = alarms(BRIEFED.replace("START", start), **{"provider.py": PROVIDER})
    assert [rule for rule, _ in found] == rules


def test_a_removal_in_the_test_of_a_loop_is_a_cut(past_tracing_limit):
    report = prefixlint.check_sources({"a.py": script('while history.pop(0)["role"] != "user":\n    pass')})
    assert not report.errors
    assert "history-truncated" in {finding.rule for finding in report.findings}


@pytest.mark.parametrize("call", ["litellm.completion", "any_llm.messages"])
@pytest.mark.parametrize(("model", "is_found"), [("claude-fable-5-1", True), ("gpt-4o", False)])
def test_a_library_may_be_given_its_model_and_messages_by_position(past_tracing_limit, call, model, is_found):
    request = 'client.messages.create(model="claude-fable-5-1", max_tokens=99, messages=history)'
    code = script("del history[:-5]").replace(request, f'{call}("{model}", history)')
    report = prefixlint.check_sources({"a.py": f"import {call.partition('.')[0]}\n{code}"})
    assert ("history-truncated" in {finding.rule for finding in report.findings}) == is_found
