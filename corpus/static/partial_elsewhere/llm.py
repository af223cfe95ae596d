from functools import partial

import anthropic

client = anthropic.Anthropic()
MODEL = "claude-fable-5-1"
ask = partial(client.messages.create, model=MODEL, max_tokens=2048)
