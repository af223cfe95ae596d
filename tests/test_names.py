"""What a user calls a variable, a parameter or a key decides no finding. Each case has a telling and a plain name."""

import pytest
from support import CHAT, script

import prefixlint


def alarms(code):
    report = prefixlint.check_sources({"bot.py": code})
    assert not report.errors
    return [finding.rule for finding in report.findings if finding.severity != "note"]


FORGETS = """\
import anthropic

class Bot:
    def __init__(self):
        self.turns, self.gone = [], {"draft"}

    def ask(self, question, number):
        self.turns.append({"role": "user", "content": question, "KEY": number})
        sent = [turn for turn in self.turns if turn.get("KEY") not in self.gone]
        reply = anthropic.Anthropic().messages.create(model="claude-fable-5-1", max_tokens=9, messages=sent)
        self.turns.append({"role": "assistant", "content": reply.content})
        MARK
"""


@pytest.mark.parametrize("key", ["message_id", "serial"])
@pytest.mark.parametrize(("mark", "expected"), [("self.gone.add(number - 9)", ["history-truncated"]), ("pass", [])])
def test_a_lookup_cuts_only_if_its_collection_changes(key, mark, expected, past_tracing_limit):
    assert alarms(FORGETS.replace("KEY", key).replace("MARK", mark)) == expected


BLANKS_THE_UNLISTED = """\
newest = {}
for at, turn in enumerate(history):
    newest[turn["role"]] = at
for NAME, turn in enumerate(history):
    if NAME not in newest.values():
        turn["content"] = "[cleared]"
"""


@pytest.mark.parametrize("name", ["turn_id", "place"])
def test_a_place_that_is_looked_up_is_no_tool_id(name, past_tracing_limit):
    assert alarms(script(BLANKS_THE_UNLISTED.replace("NAME", name))) == ["history-rewritten"]


SWITCHES = """\
import anthropic

class Bot:
    def __init__(self):
        self.turns, self.persona = [], "Help."

    def configure(self, NAME=None):
        if NAME is not None:
            self.persona = NAME

    def ask(self, question):
        self.turns.append({"role": "user", "content": question})
        client = anthropic.Anthropic()
        reply = client.messages.create(model="claude-fable-5-1", max_tokens=9, system=self.persona, messages=self.turns)
        self.turns.append({"role": "assistant", "content": reply.content})

bot = Bot()
while True:
    line = input()
    if line.startswith("/persona"):
        bot.configure(line[9:])
    else:
        bot.ask(line)
"""


@pytest.mark.parametrize("name", ["persona", "wanted"])
def test_a_parameter_that_is_called_as_its_field_is_does_not_make_the_field_lazy(name, past_tracing_limit):
    assert alarms(SWITCHES.replace("NAME", name)) == ["system-reassigned"]


@pytest.mark.parametrize("name", ["cache_control", "stub"])
def test_a_variable_is_no_cache_marker(name, past_tracing_limit):
    edit = f'{name} = "[cleared]"\nfor turn in history[:-4]:\n    turn["content"] = {name}'
    assert alarms(script(edit)) == ["history-rewritten"]


@pytest.mark.parametrize("name", ["SYSTEM", "OPERATOR"])
def test_a_constant_stands_for_its_value(name, past_tracing_limit):
    row = f'history[0] = {{"role": {name}, "content": time.ctime()}}'
    code = script(row, "system=history[0]['content'], messages=history[1:]", setup=f'{name} = "system"')
    assert alarms(code) == alarms(code.replace(f'"role": {name}', '"role": "system"')) != []


@pytest.mark.parametrize("name", ["threads", "client"])
def test_a_client_may_be_called_as_another_vendors_resource_is(name):
    report = prefixlint.check_sources({"bot.py": CHAT.replace("client", name)})
    assert [request.status for request in report.requests] == ["followed"]


TRIMS_AN_ALIAS = """\
import anthropic

class Bot:
    def __init__(self):
        self.turns, self.client = [], anthropic.Anthropic()

    def ask(self, question):
        self.turns.append({"role": "user", "content": question})
        reply = self.client.messages.create(model="claude-fable-5-1", max_tokens=9, messages=self.turns)
        self.turns.append({"role": "assistant", "content": reply.content})

    def trim(self):
        NAME = self.turns
        while len(NAME) > 9:
            NAME.pop(0)
"""


@pytest.mark.parametrize("name", ["turns", "kept"])
def test_an_alias_need_not_be_called_as_its_field_is(name):
    assert alarms(TRIMS_AN_ALIAS.replace("NAME", name)) == ["history-truncated"]
