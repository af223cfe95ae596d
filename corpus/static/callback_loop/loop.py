def run(llm, questions):
    history = []
    for question in questions:
        history.append({"role": "user", "content": question})
        reply = llm(history[-8:])  # expect: history-truncated
        history.append({"role": "assistant", "content": reply.content})
