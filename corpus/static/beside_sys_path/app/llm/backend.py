import anthropic

client = anthropic.Anthropic()
MODEL = "claude-fable-5-1"


class Backend:
    def ask(self, turns):
        return client.messages.create(model=MODEL, max_tokens=500, messages=turns)
