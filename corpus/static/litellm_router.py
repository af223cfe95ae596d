from litellm import Router

router = Router(model_list=[{"model_name": "main", "litellm_params": {"model": "bedrock/anthropic.claude-opus-5-5"}}])
history = []


async def ask(question):
    history.append({"role": "user", "content": question})
    reply = await router.acompletion(model="main", messages=history[-8:])  # expect: history-truncated
    history.append(reply.choices[0].message.model_dump())
