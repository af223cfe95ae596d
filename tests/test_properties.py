"""Refactorings that keep a program's behaviour keep its findings."""

import ast
import keyword

from hypothesis import given
from hypothesis import strategies as st
from support import programs, sources

import prefixlint

SCRIPTS = [sources(one)["main.py"] for one in (*programs("faulty"), *programs("correct")) if one.is_file()]
NAMES = st.from_regex(r"[a-zé][a-z_]{4,9}_x", fullmatch=True).filter(lambda name: not keyword.iskeyword(name))


def verdicts(files):
    report = prefixlint.check_sources(files)
    assert not report.errors
    return sorted((one.rule, one.severity) for one in report.findings)


def variables(tree):
    stored = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    return sorted(stored - {node.arg for node in ast.walk(tree) if isinstance(node, ast.arg)})


@given(st.sampled_from(SCRIPTS), st.data())
def test_renaming_variables(script, data):
    tree = ast.parse(script)
    old = variables(tree)
    new = dict(zip(old, data.draw(st.lists(NAMES, min_size=len(old), max_size=len(old), unique=True)), strict=True))
    for node in ast.walk(tree):
        if isinstance(node, ast.Name):
            node.id = new.get(node.id, node.id)
    assert verdicts({"main.py": ast.unparse(tree)}) == verdicts({"main.py": script})


def extract(script, data):
    """Turns the value of one statement into a call of a new function. Returns the program and the function."""
    tree = ast.parse(script)
    statements = [node for node in ast.walk(tree) if isinstance(node, ast.Assign | ast.Expr | ast.AugAssign)]
    movable = [one for one in statements if not isinstance(one.value, ast.Await | ast.Constant)]
    statement = data.draw(st.sampled_from(movable))
    names = [node for node in ast.walk(statement.value) if isinstance(node, ast.Name)]
    own = {node.id for node in names if isinstance(node.ctx, ast.Store)}
    parameters = ", ".join(sorted({node.id for node in names} - own))
    helper = f"def helper({parameters}):\n    return {ast.unparse(statement.value)}\n"
    statement.value = ast.parse(f"helper({parameters})", mode="eval").body
    return ast.unparse(tree), helper


@given(st.sampled_from(SCRIPTS), st.data())
def test_extracting_a_helper(script, data):
    program, helper = extract(script, data)
    assert verdicts({"main.py": helper + program}) == verdicts({"main.py": script})


@given(st.sampled_from(SCRIPTS), st.sampled_from(["lib.py", "pkg/lib.py", "src/pkg/lib.py"]), st.data())
def test_moving_a_helper_to_another_module(script, path, data):
    program, helper = extract(script, data)
    module = path.removeprefix("src/").removesuffix(".py").replace("/", ".")
    files = {"main.py": f"from {module} import helper\n{program}", path: helper}
    assert verdicts(files) == verdicts({"main.py": script})
