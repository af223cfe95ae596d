from datetime import datetime

import litellm

history = []


def ask(question):
    system = {"role": "system", "content": f"It is {datetime.now()}."}  # expect: system-volatile
    history.append({"role": "user", "content": question})
    reply = litellm.completion(model="anthropic/claude-sonnet-5-5", messages=[system, *history])
    history.append(reply.choices[0].message)


def ask_another_vendor(question, turns):
    turns.append({"role": "user", "content": question})
    turns.append(litellm.completion(model="gpt-5", messages=turns[-4:]).choices[0].message)
