"""A query that loads a history is a cut if it leaves out the oldest rows."""

import pytest

import prefixlint

STORED = """\
import anthropic, json, sqlite3
db = sqlite3.connect("chat.db")

def ask(question):
    db.execute("INSERT INTO turns (role, content) VALUES ('user', ?)", (json.dumps(question),))
    rows = db.execute("SELECT role, content FROM turns {rest}").{fetch}
    turns = [{{"role": role, "content": json.loads(content)}} for role, content in {rows}]
    reply = anthropic.Anthropic().messages.create(model="claude-fable-5-1", max_tokens=99, messages=turns)
    blocks = json.dumps([block.to_dict() for block in reply.content])
    db.execute("INSERT INTO turns (role, content) VALUES ('assistant', ?)", (blocks,))
"""


@pytest.mark.parametrize("is_traced", [True, False])
@pytest.mark.parametrize(
    ("rest", "fetch", "is_cut"),
    [
        ("ORDER BY id", "fetchall()", False),
        ("ORDER BY id DESC LIMIT 20", "fetchall()", True),
        ("ORDER BY id DESC LIMIT %s", "fetchall()", True),
        ("ORDER BY id DESC LIMIT -1", "fetchall()", False),
        ("ORDER BY id DESC LIMIT ALL", "fetchall()", False),
        ("ORDER BY id DESC FETCH FIRST 20 ROWS ONLY", "fetchall()", True),
        ("ORDER BY id DESC", "fetchmany(20)", True),
        ("WHERE saved > datetime('now', '-1 hour') ORDER BY id", "fetchall()", True),
        ("WHERE saved >= NOW() - INTERVAL '1 day' ORDER BY id", "fetchall()", True),
        ("WHERE saved > DATE_SUB(NOW(), INTERVAL 1 DAY) ORDER BY id", "fetchall()", True),
        ("WHERE expires > NOW() ORDER BY id", "fetchall()", False),
        ("WHERE expires > datetime('now') ORDER BY id", "fetchall()", False),
        ("WHERE id > 0 ORDER BY id", "fetchall()", False),
    ],
)
def test_which_queries_cut(request, is_traced, rest, fetch, is_cut):
    if not is_traced:
        request.getfixturevalue("past_tracing_limit")
    code = STORED.format(rest=rest, fetch=fetch, rows="reversed(rows)" if "DESC" in rest else "rows")
    report = prefixlint.check_sources({"a.py": code})
    assert ("history-truncated" in {finding.rule for finding in report.findings}) == is_cut
