"""An argument that is passed on only if it is set is still the same each time."""

import anthropic

client = anthropic.Anthropic()
MODEL = "claude-fable-5-1"


def send(settings, messages):
    arguments = {"model": MODEL, "max_tokens": 2048, "messages": messages}
    system = settings.get("system")
    if system:
        arguments["system"] = system
    return client.messages.create(**arguments)


def chat(settings, history, question):
    history.append({"role": "user", "content": question})
    history.append({"role": "assistant", "content": send(settings, history).content})
