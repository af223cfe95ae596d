import anthropic


class Claude:
    def answer(self, turns):
        return anthropic.Anthropic().messages.create(model="claude-fable-5-1", max_tokens=1024, messages=turns).content
