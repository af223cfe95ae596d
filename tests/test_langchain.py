"""What the models of LangChain and LangGraph do not know loses the trail, and what they know is judged."""

import pytest

import prefixlint

HEAD = """\
import sys, time, uuid
from langchain.agents import create_agent, middleware
from langchain_anthropic import ChatAnthropic
from langchain_core import messages, prompts
from langchain_core.messages import HumanMessage, RemoveMessage, SystemMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command
"""
BINDING = '{"type": "adaptive", "block_binding": {"prefix_mismatch_behavior": "drop_block"}}'
RUNS = """
for line in sys.stdin:
    agent.invoke({"messages": [("user", line)]}, {"configurable": {"thread_id": "1"}}, context={"now": time.time()})
"""
FORGETS = 'return {"messages": [RemoveMessage(id=old.id) for old in state["messages"][:-2]]}'


def chat(ask="llm.invoke(history)", settings="", before="pass"):
    return f"""\
llm, history = ChatAnthropic(model="claude-opus-5-6", {settings}), []
for line in sys.stdin:
    {before}
    history.append(HumanMessage(line))
    history.append({ask})
"""


def agent(arguments, setup=""):
    return (
        f'{setup}\nagent = create_agent("anthropic:claude-opus-5-6", {arguments}, checkpointer=InMemorySaver()){RUNS}'
    )


def graph(prompt='"Help."', parameters="", second="pass", edges='graph.add_edge(START, "answer")'):
    return f"""\
llm = ChatAnthropic(model="claude-opus-5-6")
def answer(state, {parameters}):
    return {{"messages": [llm.invoke([SystemMessage({prompt}), *state["messages"]])]}}
def tidy(state, {parameters}):
    {second}
graph = StateGraph(MessagesState)
graph.add_node(answer)
graph.add_node(tidy)
graph.add_conditional_edges("answer", lambda state: "tidy")
{edges}
agent = graph.compile(checkpointer=InMemorySaver(), store=InMemoryStore()){RUNS}"""


def template(options):
    return f'(prompts.ChatPromptTemplate([prompts.MessagesPlaceholder("h", {options})]) | llm).invoke({{"h": history}})'


UNKNOWN = {
    "a function": chat("llm.invoke(messages.merge_message_runs(history))"),
    "a model's setting": chat(settings="reuse_last_container=True"),
    "a model's method": chat("llm.configurable_fields().invoke(history)"),
    "a placeholder's argument": chat(template("n_messages=3")),
    "a step of a chain": chat("(messages.filter_messages(exclude_names=['a']) | llm).invoke(history)"),
    "another way to ask": chat("llm.batch([history])[0]"),
    "a stream of events": chat("llm.astream_events(history)"),
    "a tool that is changed": agent("[find]", "from langchain.tools import tool\n@tool\ndef find():\n    pass")
    + "    find.description = line\n",
    "a value that LangGraph manages": "from langgraph.managed import RemainingSteps\n"
    + "class Steps(MessagesState):\n    left: RemainingSteps\n"
    + graph().replace("(MessagesState)", "(Steps)"),
    "an agent's argument": agent("response_format=dict"),
    "the library's middleware": agent("middleware=[middleware.TodoListMiddleware()]"),
    "another package's middleware": agent("middleware=[plugins.Tidy()]", "import plugins"),
    "a hook": agent("middleware=[hook]", "@middleware.wrap_tool_call\ndef hook(request, handler):\n    pass"),
    "a hook that gives another reply": agent(
        "middleware=[hook]", "@middleware.wrap_model_call\ndef hook(request, handler):\n    return [handler(request)]"
    ),
    "a tool that updates the state": agent("[reset]", "def reset():\n    return Command(update={})"),
    "a message with a sent one's id": graph(second='return {"messages": HumanMessage("", id=state["messages"][0].id)}'),
}
CLEAN = {
    "a chat": chat(template("optional=True"), "max_tokens=99, temperature=1"),
    "a summarizer with no trigger": agent("middleware=[middleware.SummarizationMiddleware('a')]"),
    "a hook that hands on": agent(
        "middleware=[hook]", "@middleware.wrap_model_call\ndef hook(request, handler):\n    return handler(request)"
    ),
    "a message with a new id": graph(second='return {"messages": HumanMessage("Go on.", id=str(uuid.uuid4()))}'),
    "context editing with its beta": chat(
        settings='betas=["compact-2026-01-12"], context_management={"edits": [{"type": "compact_20260112"}]}'
    ),
}
FOUND = {
    "an after_agent hook": (
        agent("middleware=[forget]", f"@middleware.after_agent\ndef forget(state, runtime):\n    {FORGETS}"),
        "error history-truncated",
    ),
    "a feature without its beta": (chat(settings=f"thinking={BINDING}"), "error beta-missing"),
    "drop_block in model_kwargs": (
        chat(
            "llm.invoke(history[-3:])",
            f'model_kwargs={{"thinking": {BINDING}}}, betas=["thinking-binding-controls-2026-08-01"]',
        ),
        "warning history-truncated",
    ),
    "a system message ahead of a question": (
        chat(before='history += [SystemMessage("Be brief.")] if history else []'),
        "error system-misplaced",
    ),
    "a second system message": (
        chat(
            "llm.invoke([SystemMessage('Help.'), *history])",
            before='history += [SystemMessage("Now.")] if history else []',
        ),
        "error system-misplaced",
    ),
    "structured output on a live history": (
        chat() + "llm.with_structured_output(dict).invoke([*history, HumanMessage('File it.')])",
        "error tools-changed",
    ),
    "a tool that writes what the prompt reads": (
        agent(
            "[note], middleware=[prompt]",
            "notes = []\ndef note(text):\n    notes.append(text)\n"
            "@middleware.dynamic_prompt\ndef prompt(request):\n    return ' '.join(notes)",
        ),
        "error system-volatile",
    ),
    "two nodes with a prompt each": (
        graph(
            second='return {"messages": [llm.invoke([SystemMessage("Sell."), *state["messages"]])]}',
            edges='graph.add_conditional_edges(START, lambda s: "tidy" if s["messages"][-1].text else "answer")',
        ).replace('lambda state: "tidy"', "lambda state: END"),
        "error system-reassigned",
    ),
    "a history that adds one message at a time": (
        """\
from langchain_core.runnables import RunnableWithMessageHistory
class Window:
    messages = []
    def add_message(self, message):
        self.messages.append(message)
        del self.messages[:-4]
window = Window()
chain = RunnableWithMessageHistory(ChatAnthropic(model="claude-opus-5-6"), lambda session: window)
for line in sys.stdin:
    chain.invoke(line)
""",
        "error history-truncated",
    ),
    "a reminder, whatever else is not known": (
        chat("llm.invoke([*history, HumanMessage('Be brief.')])", "reuse_last_container=True"),
        "error ephemeral-message",
    ),
    "tools given to invoke": (chat('llm.invoke(history, tools=[{"name": line}])'), "error tools-changed"),
    "the run's context": (graph("f\"{runtime.context['now']}\"", "runtime"), "error system-volatile"),
    "the graph's store": (
        graph("str(store.search(('a',)))", "store", 'store.put(("a",), "k", {"n": 1})'),
        "error system-volatile",
    ),
    "a conditional entry point": (
        graph("time.ctime()", edges='graph.set_conditional_entry_point(lambda state: "answer")'),
        "error system-volatile",
    ),
    "the first of two routes": (
        graph(second=FORGETS, edges='graph.add_edge(START, "answer").add_conditional_edges("answer", lambda s: END)'),
        "error history-truncated",
    ),
}


def check(code):
    report = prefixlint.check_sources({"a.py": HEAD + code})
    assert report.requests and not report.errors
    return report


@pytest.mark.parametrize("name", UNKNOWN)
def test_it_loses_the_trail(name):
    assert not check(UNKNOWN[name]).is_covered


@pytest.mark.parametrize("name", CLEAN)
def test_it_is_followed_and_clean(name):
    report = check(CLEAN[name])
    assert report.is_covered and not report.fails()


@pytest.mark.parametrize("name", FOUND)
def test_it_is_found(name):
    code, expected = FOUND[name]
    found = [f"{finding.severity} {finding.rule}" for finding in check(code).findings if finding.severity != "note"]
    assert found == [expected]
