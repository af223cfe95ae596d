"""Refactorings that keep a program's behaviour keep its findings."""

import ast
import keyword
import random
import time
from datetime import datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import CORPUS, programs, sources

import prefixlint

SCRIPTS = [sources(program)["main.py"] for program in (*programs("faulty"), *programs("correct")) if program.is_file()]
NAMES = st.from_regex(r"[a-zé][a-z_]{4,9}_x", fullmatch=True).filter(lambda name: not keyword.iskeyword(name))


def verdicts(files):
    report = prefixlint.check_sources(files)
    assert not report.errors
    return sorted((finding.rule, finding.severity) for finding in report.findings)


API_WORDS = {"role", "content", "type", "text", "name", "description", "input_schema", "properties", "source", "url"}
API_WORDS |= {"model", "max_tokens", "system", "messages", "tools", "cache_control", "tool_use_id", "defer_loading"}
API_WORDS |= {
    "clear_at",
    "tool",
    "betas",
    "thinking",
    "anthropic-beta",
    "tool_choice",
    "required",
    "id",
    "input",
    "edits",
}
NAMED = {ast.Name: "id", ast.Attribute: "attr", ast.arg: "arg", ast.keyword: "arg", ast.FunctionDef: "name"}
NAMED |= {ast.AsyncFunctionDef: "name", ast.ClassDef: "name", ast.Constant: "value"}


def own_names(tree):
    """Variables, parameters, fields, functions, classes and keys that the program itself makes up."""
    nodes = list(ast.walk(tree))
    made = [
        node for node in nodes if isinstance(getattr(node, "ctx", None), ast.Store) or hasattr(node, "decorator_list")
    ]
    made += [node for node in nodes if isinstance(node, ast.arg)]
    made += [key for node in nodes if isinstance(node, ast.Dict) for key in node.keys]
    names = {getattr(node, NAMED[type(node)]) for node in made if type(node) in NAMED}
    outside = API_WORDS | {
        "self",
        *dir(list),
        *dir(str),
        *dir(dict),
        *dir(datetime),
        *dir(time),
        "user",
        "assistant",
        "stream",
    }
    return sorted(name for name in names - outside if isinstance(name, str) and not name.startswith("__"))


def renamed(script, names):
    tree = ast.parse(script)
    new = dict(zip(own_names(tree), names, strict=False))
    for node in ast.walk(tree):
        if field := NAMED.get(type(node)):
            setattr(node, field, new.get(getattr(node, field), getattr(node, field)))
        elif isinstance(node, ast.Global | ast.Nonlocal):
            node.names = [new.get(name, name) for name in node.names]
    return ast.unparse(tree)


@settings(max_examples=40)
@given(st.sampled_from(SCRIPTS), st.data())
def test_renaming(script, data):
    count = len(own_names(ast.parse(script)))
    names = data.draw(st.lists(NAMES, min_size=count, max_size=count, unique=True))
    assert verdicts({"main.py": renamed(script, names)}) == verdicts({"main.py": script})


SUGGESTIVE = ["offset", "compaction", "distance", "PLACEHOLDER", "summary", "system_note", "metadata", "note_type"]
SUGGESTIVE += ["message_id", "grid"]


@pytest.mark.parametrize("script", SCRIPTS, ids=range(len(SCRIPTS)))
def test_renaming_past_the_tracing_limit(script, past_tracing_limit):
    """Some of the new names sound as if they meant something."""
    count, expected = len(own_names(ast.parse(script))), verdicts({"main.py": script})
    for seed in range(3):
        names = random.Random(seed).sample([*SUGGESTIVE, *(f"name_{n}" for n in range(count))], count)
        assert verdicts({"main.py": renamed(script, names)}) == expected, names


LOOKED_FOR = sorted(API_WORDS - {"anthropic-beta", "model", "name", "id"} | {"clear", "append", "signature", "threads"})
"""Without those that `identifies_speaker` takes to hold for a whole conversation."""


def with_variables_called(script, words):
    """Only variables and parameters are renamed, so the new names may be those of the API's own fields."""
    tree = ast.parse(script)
    nodes = list(ast.walk(tree))
    variables = [node for node in nodes if isinstance(node, ast.Name | ast.arg)]
    spelled = {node: getattr(node, NAMED[type(node)]) for node in variables}
    bound = {name for node, name in spelled.items() if not isinstance(getattr(node, "ctx", None), ast.Load)}
    others = (node for node in nodes if node not in spelled)
    fixed = {value for node in others for field, value in ast.iter_fields(node) if field in ("arg", "attr", "name")}
    fields = (statement for node in nodes if isinstance(node, ast.ClassDef) for statement in node.body)
    fixed |= {"self", "cls", *(ast.unparse(field).split()[0].rstrip(":") for field in fields)}
    fixed |= {name for node in nodes if isinstance(node, ast.Global | ast.Nonlocal) for name in node.names}
    taken = {*spelled.values(), *(getattr(node, "name", "") for node in nodes)}
    new = dict(zip(sorted(bound - fixed), (word for word in words if word not in taken), strict=False))
    for node, name in spelled.items():
        setattr(node, NAMED[type(node)], new.get(name, name))
    return ast.unparse(tree)


@pytest.mark.parametrize("script", SCRIPTS, ids=range(len(SCRIPTS)))
def test_naming_variables_after_the_apis_fields(script, past_tracing_limit):
    expected = verdicts({"main.py": script})
    for seed in range(3):
        words = random.Random(seed).sample(LOOKED_FOR, len(LOOKED_FOR))
        assert verdicts({"main.py": with_variables_called(script, words)}) == expected, words


@pytest.mark.parametrize(
    "program", [path for path in (CORPUS / "static").iterdir() if path.is_dir()], ids=lambda path: path.name
)
def test_padding_the_project(program):
    files = sources(program)
    padded = {name: text + "#" * 310_000 for name, text in files.items()} | {f"pad/m{n}.py": "" for n in range(400)}
    assert verdicts(padded) == verdicts(files) != []


def extract(script, data):
    """Turns the value of one statement into a call of a new function. Returns the program and the function."""
    tree = ast.parse(script)
    statements = [node for node in ast.walk(tree) if isinstance(node, ast.Assign | ast.Expr | ast.AugAssign)]
    movable = [statement for statement in statements if not isinstance(statement.value, ast.Await | ast.Constant)]
    # Two `pop(0)` in a row are reported once. With one of them elsewhere, there are two places to change.
    pops = [statement for statement in movable if ast.unparse(statement).endswith(".pop(0)")]
    statement = data.draw(st.sampled_from([other for other in movable if len(pops) < 2 or other not in pops]))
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
