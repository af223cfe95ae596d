import uuid

import requests

history = []


def ask(question):
    history.append({"role": "user", "content": question})
    system = f"Trace {uuid.uuid4()}"  # expect: system-volatile
    body = {"model": "claude-fable-5-1", "max_tokens": 99, "system": system, "messages": history}
    reply = requests.post("https://api.anthropic.com/v1/messages", json=body, timeout=60).json()
    history.append({"role": "assistant", "content": reply["content"]})
