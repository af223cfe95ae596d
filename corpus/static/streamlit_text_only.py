import anthropic
import streamlit as st

if "turns" not in st.session_state:
    st.session_state.turns = []
if question := st.chat_input():
    st.session_state.turns.append({"role": "user", "content": question})
    recent = st.session_state.turns[-10:]  # expect: history-truncated note
    reply = anthropic.Anthropic().messages.create(model="claude-fable-5-1", max_tokens=99, messages=recent)
    st.session_state.turns.append({"role": "assistant", "content": reply.content[-1].text})
