"""The last message gets context in a copy, and is stored without it."""

import anthropic
import streamlit as st

client = anthropic.Anthropic()
if "messages" not in st.session_state:
    st.session_state.messages = []
if question := st.chat_input():
    st.session_state.messages.append({"role": "user", "content": question})
    payload = [dict(one) for one in st.session_state.messages]
    payload[-1]["content"] = f"Answer briefly. {question}"  # expect: ephemeral-message
    with client.messages.stream(model="claude-fable-5-1", max_tokens=2048, messages=payload) as stream:
        st.write_stream(stream.text_stream)
        reply = stream.get_final_message()
    st.session_state.messages.append({"role": "assistant", "content": reply.content})
