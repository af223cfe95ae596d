"""`system` is put into the arguments after `messages`."""

import sys
from datetime import datetime

import anthropic

client = anthropic.Anthropic()
MODEL = "claude-fable-5-1"


def main():
    history = []
    for line in sys.stdin:
        history.append({"role": "user", "content": line.strip()})
        arguments = {"model": MODEL, "max_tokens": 2048, "messages": history}
        arguments["system"] = f"Be brief. It is {datetime.now():%H:%M:%S.%f}."  # expect: system-volatile
        reply = client.messages.create(**arguments)
        history.append({"role": "assistant", "content": reply.content})
        print(reply.content[-1].text)


main()
