"""A help desk at the command line. It has three edits, in three files."""

import sys

from desk.agent import Agent

agent = Agent()
for line in sys.stdin:
    if "login" in line:
        agent.sign_in()
    print(agent.answer(line.strip()))
