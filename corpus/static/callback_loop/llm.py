import anthropic

client = anthropic.Anthropic()
MODEL = "claude-fable-5-1"


def claude(messages):
    return client.messages.create(model=MODEL, max_tokens=2048, messages=messages)
