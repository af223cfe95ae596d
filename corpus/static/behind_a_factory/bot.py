"""The caller never imports the class that makes the request."""

from providers import provider

history = []


def on_text(text):
    history.append({"role": "user", "content": text})
    content = provider().answer(history[-9:])  # expect: history-truncated
    history.append({"role": "assistant", "content": content})
