WINDOW = 9


class Transcript:
    def __init__(self):
        self.turns = []

    def add(self, role, content):
        self.turns.append({"role": role, "content": content})

    def trim(self):
        if len(self.turns) > WINDOW:
            self.turns = self.turns[-WINDOW:]  # expect: history-truncated
