"""The guard itself, through the real SDK against the loopback server."""

import asyncio
import copy
import gc
import json
import logging
import random
import re
import sqlite3
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta, timezone
from unittest import mock

import anthropic
import httpx2
import loopback
import pytest
from support import documented_store

from prefixlint.analyzer.contract import models
from prefixlint.guard import claude_guard
from prefixlint.guard.claude_guard import guard

MODEL = "claude-fable-5-1"
START = datetime(2031, 3, 4, 9, 41, 7, tzinfo=timezone.utc)


def restart():
    claude_guard._RECORDS, claude_guard._TURNS = claude_guard._Memory(10**7), claude_guard._Memory(10**7)


@pytest.fixture
def api():
    with mock.patch.multiple(claude_guard, _RECORDS=None, _TURNS=None, _REFUSING=set()):
        restart()
        with loopback.serving(served := loopback.Api()):
            yield served
    claude_guard.use_store(None)


@pytest.fixture
def clock(monkeypatch):
    """Gives the present time, a day and a few minutes later for each reading."""
    now = [START]
    monkeypatch.setattr(claude_guard, "time", mock.Mock(wraps=time, time=lambda: now[0].timestamp()))

    def read():
        now[0] += timedelta(days=1, minutes=7)
        return now[0]

    return read


def tool(name, description="Works."):
    return {"name": name, "description": description, "input_schema": {"type": "object"}}


class Chat:
    def __init__(self, client=None, model=MODEL):
        self.client, self.model, self.history = client or guard(anthropic.Anthropic()), model, []

    def request(self, question="Go on.", reminder="", **fields):
        calls = [block for block in (self.history or [{"content": []}])[-1]["content"] if block["type"] == "tool_use"]
        results = [{"type": "tool_result", "tool_use_id": call["id"], "content": "Done."} for call in calls]
        self.history.append({"role": "user", "content": [*results, {"type": "text", "text": question}]})
        reminders = [{"role": "user", "content": reminder}] if reminder else []
        return {"model": self.model, "max_tokens": 99, "messages": self.history + reminders, **fields}

    def keep(self, reply):
        self.history.append({"role": "assistant", "content": [block.to_dict() for block in reply.content]})

    def ask(self, *arguments, **fields):
        request = self.request(*arguments, **fields)
        given = copy.deepcopy(request)
        self.keep(self.client.messages.create(**request))
        assert {**request, "messages": request["messages"][: len(given["messages"])]} == given
        return given


def sent(api, at=-1):
    return api.exchanges[at]["request"]


def replies_with_thinking(body):
    return len({at for at, *_ in loopback.seals(body)})


class Editing:
    """A program that edits its conversation at random, and knows what it has taken out."""

    def __init__(self, seed, edits):
        self.random, self.edits, self.chat = random.Random(seed), edits, Chat()
        self.notes, self.tools, self.reminder, self.words = ["Help."], {"a": tool("a")}, "", set()

    def word(self):
        self.words.add(word := f"word{len(self.words)}x")
        return word

    def add_note(self):
        self.notes.insert(self.random.randint(0, len(self.notes)), self.word())

    def change_tool(self):
        name = self.random.choice("abc")
        self.tools[name] = tool(name, self.random.choice(["Works.", "Works well."]))

    def remove_tool(self):
        self.tools.pop(self.random.choice("abc"), None)

    def rewind(self):
        del self.chat.history[-2:]

    def remove_note(self):
        self.notes[self.random.randrange(len(self.notes))] = self.word()

    def change_reminder(self):
        self.reminder = self.random.choice(["", self.word()])

    def cut(self):
        del self.chat.history[: 2 * self.random.randint(1, 2)]

    def redact(self):
        for message in self.random.sample(self.chat.history[::2], min(len(self.chat.history), 1)):
            message["content"][-1]["text"] = "[removed]"

    def strip(self):
        for message in self.random.sample(self.chat.history[1::2], min(len(self.chat.history), 1)):
            start = self.random.randint(1, 4)
            message["content"] = [
                b for at, b in enumerate(message["content"]) if at >= start or "thinking" not in b["type"]
            ]

    def turn(self, now):
        for edit in self.random.sample(self.edits, self.random.randint(0, 2)):
            getattr(self, edit)()
        system = "\n".join([f"It is {now.isoformat()}.", *self.notes])
        return self.chat.ask(self.word(), self.reminder, system=system, tools=list(self.tools.values()))


APPENDED = ["add_note", "change_tool", "remove_tool", "rewind"]
REMOVING = ["remove_note", "change_reminder", "cut", "redact", "strip"]


@pytest.mark.parametrize("seed", range(24))
def test_any_sequence_of_edits_is_accepted_and_shows_the_model_what_was_meant(api, clock, seed):
    program = Editing(seed, APPENDED + REMOVING if seed % 3 else APPENDED)
    for _ in range(14):
        now = clock()
        meant, wire = program.turn(now), sent(api)
        assert api.refusals == []
        assert loopback.tools_on_offer(wire) == loopback.tools_on_offer(meant)
        assert set(re.findall(r"word\d+x", json.dumps(wire))) == set(re.findall(r"word\d+x", json.dumps(meant)))
        assert now.isoformat() in loopback.text_in_force(wire) and program.reminder in loopback.text_in_force(wire)
        assert seed % 3 or replies_with_thinking(wire) == len(program.chat.history) // 2 - 1


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%d",
        "%A, %B %d, %Y at %I:%M %p",
        "%d %b %Y %H:%M",
        "%c",
        "%d/%m/%Y",
        "%H:%M:%S",
        "%A",
        "%Y年%m月%d日 %H:%M",
    ]
    + ["%Y-%m-%d %H:%M (%A)", "%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%d.\nIt is %H:%M"],
)
def test_a_clock_in_any_usual_spelling_costs_no_thinking(api, clock, spelling):
    chat = Chat()
    for _ in range(3):
        chat.ask(system=f"Help. Now: {(now := clock().astimezone(timezone(timedelta(hours=-8)))).strftime(spelling)}.")
    assert replies_with_thinking(sent(api)) == 2 and sent(api)["system"] == sent(api, 0)["system"]
    assert now.strftime(spelling.split()[-1].strip("()")) in sent(api)["messages"][-1]["content"][0]["text"]


@pytest.mark.parametrize(
    ("old", "new"),
    [("737", "000"), ("1984-02-11", "1900-01-01"), ("at 15:05", "at 16:20"), ("2031-03-05", "2031-03-09"), ("not", "")],
)
def test_other_replaced_text_is_never_sent_again(api, clock, old, new):
    chat = Chat()
    for value in (old, new):
        chat.ask(system=f"It is {clock():%H:%M}. Note <{value}>")
    assert f"<{old}>" not in json.dumps(sent(api)) and replies_with_thinking(sent(api)) == 0 and not api.refusals


@pytest.mark.parametrize("form", ["{} <r>Be brief.</r>", "[{now:%Y-%m-%d %H:%M}] {}"])
def test_a_reminder_in_the_newest_question_stays_where_it_was_sent(api, clock, form):
    chat = Chat()
    for number in range(4):
        request = chat.request(f"Question {number}.")
        newest = {"role": "user", "content": form.format(f"Question {number}.", now=clock())}
        chat.keep(chat.client.messages.create(**{**request, "messages": [*chat.history[:-1], newest]}))
    assert replies_with_thinking(sent(api)) == 3 and not api.refusals


def test_what_is_no_edit_is_sent_as_it_is(api):
    chat = Chat()
    for number in range(4):
        link = {"type": "image", "source": {"type": "url", "url": f"https://files.example/a?sig={number}"}}
        tools = [tool("a"), tool("b")][:: (-1) ** number] + [{**tool("c"), "defer_loading": True}] * number
        chat.history[:1] = [{"role": "user", "content": [link, {"type": "text", "text": "Look." + " " * number}]}]
        chat.history += [{"role": "assistant", "content": []}] * (not number)
        api.enforces = False  # The server cannot fetch the image, to see that its bytes are the same.
        assert chat.ask(system=[{"type": "text", "text": "Help."}] if number % 2 else "Help.", tools=tools) == sent(api)


def test_a_side_call_costs_the_conversation_nothing(api):
    chat = Chat()
    chat.ask(system="Help.")
    side = Chat()
    side.history = list(chat.history)
    side.ask(system="Summarize.")
    chat.ask(system="Help.")
    assert [replies_with_thinking(sent(api, at)) for at in (1, 2)] == [0, 1] and not api.refusals


def test_a_prompt_that_keeps_growing_starts_over_within_its_budget(api):
    chat, size = Chat(), claude_guard.MOST_ADDED
    for number in range(6):
        chat.ask(system="x" * (size // 3) + " more" * number)
    assert [replies_with_thinking(exchange["request"]) for exchange in api.exchanges] == [0, 1, 2, 0, 1, 2]


def test_betas_merge(api):
    chat = Chat(guard(anthropic.Anthropic(default_headers={"anthropic-beta": "own-1, own-2"})))
    for tools in (["a", "b"], ["a"], ["a", "c"]):
        chat.ask(extra_body={"tools": [tool(name) for name in tools]})
    by_name, inline = claude_guard.TOOLS_BY_NAME, claude_guard.INLINE_TOOLS
    headers = [exchange["headers"]["anthropic-beta"] for exchange in api.exchanges]
    assert headers == ["own-1, own-2", f"own-1,own-2,{by_name}", f"own-1,own-2,{inline},{by_name}"]


class Subclass(anthropic.Anthropic):
    pass


def given_to_guard():
    guard(client := anthropic.Anthropic())
    return client


CLIENTS = {
    "the client that it was given": given_to_guard,
    "a new client each time": lambda: guard(anthropic.Anthropic()),
    "with_options": lambda: guard(anthropic.Anthropic()).with_options(timeout=9),
    "own middleware": lambda: guard(anthropic.Anthropic(middleware=[lambda request, call_next: call_next(request)])),
    "other middleware": lambda: guard(anthropic.Anthropic()).with_options(middleware=[]),
    "own HTTP client": lambda: guard(anthropic.Anthropic(http_client=httpx2.Client())),
    "guarded HTTP client": lambda: anthropic.Anthropic(http_client=guard(httpx2.Client())),
    "a subclass with another HTTP client": lambda: guard(Subclass()).with_options(http_client=httpx2.Client()),
    "guarded thrice": lambda: guard(guard(anthropic.Anthropic(http_client=guard(httpx2.Client())))),
}


@pytest.mark.parametrize("kind", CLIENTS)
def test_each_kind_of_client_is_served(api, clock, kind):
    chat = Chat()
    for _ in range(2):
        with CLIENTS[kind]().messages.stream(**chat.request(system=f"It is {clock()}.")) as stream:
            chat.keep(stream.get_final_message())
        chat.client = CLIENTS[kind]()
        chat.ask(system=f"It is {clock()}.")
    assert replies_with_thinking(sent(api)) == 3 and not api.refusals


@pytest.mark.parametrize("by_http", [False, True])
def test_an_async_stream_is_retried_once_after_a_restart_and_then_followed(api, clock, by_http):
    async def converse():
        client = (
            anthropic.AsyncAnthropic(http_client=guard(httpx2.AsyncClient()))
            if by_http
            else guard(anthropic.AsyncAnthropic())
        )
        for number in range(4):
            restart() if number == 1 else None
            async with client.messages.stream(**chat.request(system=f"It is {clock()}.")) as stream:
                chat.keep(await stream.get_final_message())

    chat = Chat()
    asyncio.run(converse())
    assert len(api.refusals) == 1 and replies_with_thinking(sent(api)) == 2


def test_a_refusal_is_remembered_though_no_new_thinking_comes(api):
    chat = Chat()
    chat.ask(system="Old.")
    restart()
    with mock.patch.object(loopback, "THINKS", re.compile("never")):
        for _ in range(3):
            chat.ask(system="New.")
    assert len(api.refusals) == 1


def test_threads_keep_their_conversations_apart(api):
    def converse(name):
        chat = Chat(client)
        for number in range(4):
            chat.ask(system="Help." + f" For {name}." * number, metadata={"user_id": name})

    client, names = guard(anthropic.Anthropic()), ["Ann", "Bo", "Cy"]
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(converse, names))
    for body in (exchange["request"] for exchange in api.exchanges):
        assert set(re.findall("Ann|Bo|Cy", json.dumps(body))) == {body["metadata"]["user_id"]}
    assert replies_with_thinking(sent(api)) == 3 and not api.refusals


@pytest.mark.parametrize("kind", ["SQLite", "Redis"])
def test_the_documented_stores_carry_a_conversation_between_workers(api, clock, project, kind):
    import fakeredis

    chat, server = Chat(), fakeredis.FakeServer()
    with mock.patch("redis.Redis.from_url", lambda _: fakeredis.FakeRedis(server=server)):
        for names in ("a", "ab", "b", "b"):
            restart()
            exec(documented_store(kind), {"use_store": claude_guard.use_store})
            chat.ask(reminder="Be brief.", system=f"It is {clock()}.", tools=[tool(name) for name in names])
    assert replies_with_thinking(sent(api)) == 3 and not api.refusals


def test_its_own_faults_do_not_reach_the_program_or_quote_it(api, caplog):
    chat = Chat()
    claude_guard.use_store(mock.Mock(**{"get.side_effect": OSError, "set.side_effect": sqlite3.Error("zebra")}))
    chat.ask("A zebra?", system="Help.")
    chat.ask(system="Help. With zebras.")
    assert replies_with_thinking(sent(api)) == 1 and len(claude_guard._Memory.store.mock_calls) == 1
    with mock.patch.object(claude_guard, "_split", side_effect=KeyError("zebra")):
        assert Chat().ask("A zebra?") == sent(api)
    warnings = [record.getMessage() for record in caplog.records if record.levelno == logging.WARNING]
    assert any("plan a request (KeyError)" in text for text in warnings) and "zebra" not in " ".join(warnings)


def test_a_gateway_that_refuses_system_messages_is_refused_once(api, clock):
    chat = Chat()
    with mock.patch.object(loopback, "TAKES_SYSTEM_ROLE", re.compile("never")):
        for _ in range(4):
            chat.ask(system=f"It is {clock()}.")
    assert api.refusals == ["role 'system' is not supported on this model"]


def test_the_error_setting_gets_its_400_wherever_thinking_would_be_lost(api, clock):
    chat = Chat(guard(anthropic.Anthropic(default_headers={"anthropic-beta": "thinking-binding-controls-2026-08-01"})))
    setting = {"thinking": {"type": "adaptive", "block_binding": {"prefix_mismatch_behavior": "error"}}}
    for _ in range(2):
        chat.ask(system=f"It is {clock()}.", extra_body=setting)
    with pytest.raises(anthropic.BadRequestError, match=loopback.MISMATCH):
        chat.ask(system="Something else.", extra_body=setting)
    assert len(api.exchanges) == 3


def test_a_deployments_name_is_known_to_check_from_its_first_refusal(api, clock):
    chat = Chat(model="prod-fable-5-1")
    for _ in range(4):
        chat.ask(system=f"It is {clock()}.")
    assert len(api.refusals) == 1 and replies_with_thinking(sent(api)) == 2


def test_sonnet_5_5_is_told_the_time_in_the_users_turn(api, clock):
    chat = Chat(model="claude-sonnet-5-5")
    for _ in range(3):
        chat.ask(system=f"It is {(now := clock())}.")
    assert str(now) in sent(api)["messages"][-1]["content"][-1]["text"] and replies_with_thinking(sent(api)) == 2
    assert {message["role"] for message in sent(api)["messages"]} == {"user", "assistant"}


def test_memory_holds_only_the_most_recently_used():
    memory = claude_guard._Memory(100_000)
    for number in range(50):
        memory.set(str(number), "x" * 8_000)
        assert memory.get("0")
    assert [number for number in range(50) if memory.get(str(number))] == [0, *range(42, 50)]


def test_a_mock_is_returned_as_it_is():
    for stand_in in (mock.MagicMock(), mock.MagicMock(spec=anthropic.Anthropic), None):
        assert guard(stand_in) is stand_in


@pytest.mark.parametrize("family", ["opus", "sonnet", "haiku", "fable", "mythos"])
def test_it_agrees_with_the_table_of_models(family):
    for version in ("4-5-20250929", "4-8", "5", "5-1", "5.2", "5-5", "5-6", "6"):
        for name in (f"claude-{family}-{version}", f"us.anthropic.claude-{family}-{version}-v1:0"):
            assert claude_guard._checks(name) == models.model(name).checks, name
    assert claude_guard.MISMATCH == models.MISMATCH
    assert {claude_guard.TOOLS_BY_NAME, claude_guard.INLINE_TOOLS} == set(models.betas_for("tool_addition"))


def test_a_mock_that_repeats_its_signature_gets_the_programs_own_requests(api):
    def answer(request):
        bodies.append(json.loads(request.content))
        content = [{"type": "thinking", "thinking": "", "signature": "same"}, {"type": "text", "text": "Yes."}]
        return httpx2.Response(200, json={"content": content})

    bodies, chat = (
        [],
        Chat(guard(anthropic.Anthropic(http_client=httpx2.Client(transport=httpx2.MockTransport(answer))))),
    )
    assert [chat.ask() for _ in range(4)] == bodies


def test_a_clock_that_is_read_once_for_a_long_tool_loop_stays_a_clock(api, clock):
    chat = Chat()
    for _ in range(2):
        system = f"It is {clock()}."
        chat.ask(system=system)
        clock()
        chat.ask(system=system)
    assert replies_with_thinking(sent(api)) == 3


def test_a_reminder_on_the_latest_question_lasts_through_its_tool_loop(api):
    chat = Chat()
    for _ in range(6):
        request = chat.request(tools=[tool("a")])
        if len(chat.history[-1]["content"]) > 1:
            chat.history[-1]["content"].pop()
        at = max(at for at, message in enumerate(chat.history) if message["content"][0]["type"] == "text")
        request["messages"][at] = {"role": "user", "content": "Go on. Be brief."}
        chat.keep(chat.client.messages.create(**request))
    assert replies_with_thinking(sent(api)) == 5 and not api.refusals


def test_it_adds_no_cache_marker_to_the_programs(api, clock):
    chat, marker = Chat(), {"cache_control": {"type": "ephemeral"}}
    for marked in (1, 1, 0):
        system = [
            {"type": "text", "text": "Help.", **(marker if marked else {})},
            {"type": "text", "text": str(clock())},
        ]
        request = chat.request(system=system)
        note = {"type": "search_result", "content": [{"type": "text", "text": "Tides."}]}
        chat.history[-1]["content"].insert(0, note)
        newest = [{**note, "content": [{**note["content"][0], **marker}]}, {"type": "text", "text": "Go on. Be brief."}]
        chat.keep(
            chat.client.messages.create(
                **{**request, "messages": [*chat.history[:-1], {"role": "user", "content": newest}]}
            )
        )
        assert json.dumps(sent(api)).count("cache_control") == 1 + marked
    assert replies_with_thinking(sent(api)) == 2


def test_a_reply_that_has_lost_a_block_ahead_of_its_thinking_loses_that_thinking():
    def plan(*history):
        return claude_guard._Plan({"messages": [question, *history]}, MODEL, has_inline_tools=True)

    question, search = {"role": "user", "content": "Search."}, {"type": "server_tool_use", "id": "s"}
    first, second = ({"type": "thinking", "thinking": "", "signature": name} for name in ("first", "second"))
    plan().learn([first, search, second])
    kept = [[first, search, second], [first, search], [first, second]]
    assert [plan({"role": "assistant", "content": blocks}, question).lost for blocks in kept] == [0, 0, 1]


def test_a_paused_reply_with_no_thinking_gets_the_time_ahead_of_it(api, clock):
    chat = Chat()
    chat.ask(system=f"It is {clock()}.")
    request, paused = chat.request(system=f"It is {clock()}."), {"role": "assistant", "content": "Searching."}
    body = claude_guard._Plan({**request, "messages": [*chat.history, paused]}, MODEL, has_inline_tools=True).body()
    assert [message["role"] for message in body["messages"][-3:]] == ["user", "system", "assistant"]


def vertex():
    return anthropic.AnthropicVertex(access_token="dummy", project_id="p", region="r", base_url="http://127.0.0.1:9")


def test_the_sdks_own_clients_get_its_public_hook(api):
    assert [len(guard(guard(client)).middleware) for client in (anthropic.Anthropic(), vertex())] == [1, 1]


def test_it_sees_the_edits_of_middleware_that_is_added_later(api, clock):
    def stamp(request, call_next):
        return call_next(request.copy(body={**request.json, "system": f"It is {clock()}."}))

    chat = Chat(guard(anthropic.Anthropic()).with_middleware(stamp))
    for _ in range(2):
        chat.ask()
    assert replies_with_thinking(sent(api)) == 1 and not api.refusals


def test_a_client_is_not_replaced_by_a_copy_that_lacks_one_of_its_settings():
    client, copy_of = vertex(), anthropic.AnthropicVertex.copy
    with mock.patch.object(type(client), "copy", lambda self, **options: copy_of(self, region="other", **options)):
        assert guard(client) is client


@pytest.mark.parametrize("kind", [anthropic.Anthropic, Subclass])
def test_the_programs_http_client_stays_as_it_was(api, clock, kind):
    pool = httpx2.Client()
    before, chat = dict(vars(pool)), Chat(guard(kind(http_client=pool)).with_options(timeout=9))
    assert vars(pool) == before
    for _ in range(2):
        chat.ask(system=f"It is {clock()}.")
    chat.client.close()
    assert replies_with_thinking(sent(api)) == 1 and pool.is_closed


def test_what_a_program_sets_on_the_sdks_http_client_still_takes_effect(api):
    client, statuses = guard(Subclass()), []
    client._client.event_hooks = {"response": [lambda response: statuses.append(response.status_code)]}
    with mock.patch.object(client._client, "send", wraps=client._client.send) as send:
        Chat(client.with_options(timeout=9)).ask()
    with mock.patch.object(client._client, "_transport", httpx2.HTTPTransport()):
        Chat(client).ask()
    Chat(client).ask()
    assert statuses == [200, 200, 200] and send.call_count == 1


def test_a_wrapper_on_a_method_of_the_client_is_kept(api):
    client = anthropic.Anthropic()
    client.beta.messages.create = wrapper = mock.Mock()
    assert guard(client).beta.messages.create is wrapper


def test_bedrock_gets_no_middleware_which_would_change_its_raw_stream():
    keys = {"aws_access_key": "dummy", "aws_secret_key": "dummy", "aws_region": "us-east-1"}
    assert guard(anthropic.AnthropicBedrock(**keys, base_url="http://127.0.0.1:9")).middleware == ()


def test_a_client_does_not_keep_alive_those_that_it_was_copied_from(api):
    earlier = weakref.ref(client := guard(anthropic.Anthropic()))
    client = client.with_options(timeout=9)
    gc.collect()
    assert earlier() is None and client.timeout == 9
