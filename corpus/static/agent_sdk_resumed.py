import time

from claude_agent_sdk import ClaudeAgentOptions, query


async def resumed(question, session_id):
    prompt = f"It is {time.ctime()}."  # expect: system-volatile warning
    async for message in query(prompt=question, options=ClaudeAgentOptions(system_prompt=prompt, resume=session_id)):
        print(message)


async def one_shot(question):
    async for message in query(prompt=question, options=ClaudeAgentOptions(system_prompt=f"It is {time.ctime()}.")):
        print(message)
