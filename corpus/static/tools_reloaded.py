"""A command loads the tools again in mid-conversation."""

import importlib
import pkgutil

import anthropic

client = anthropic.Anthropic()
MODEL = "claude-fable-5-1"


class Assistant:
    def __init__(self):
        self.history = []
        self.tools = self._load_tools()

    def _load_tools(self):
        return [importlib.import_module(one.name).SCHEMA for one in pkgutil.iter_modules(["tools"])]

    def chat(self, question):
        if question == "refresh":
            self.tools = self._load_tools()  # expect: tools-changed
            return
        self.history.append({"role": "user", "content": question})
        reply = client.messages.create(model=MODEL, max_tokens=2048, tools=self.tools, messages=self.history)
        self.history.append({"role": "assistant", "content": reply.content})
