# ruff: noqa: E501
"""What the interpreter knows of a value, against what CPython computes. These programs are the tests' own."""

from textwrap import dedent

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from prefixlint.analyzer.frontend.facts.program import resolver
from prefixlint.analyzer.frontend.project import Project
from prefixlint.analyzer.interpreter.semantics import imports
from prefixlint.analyzer.interpreter.semantics.state import Context
from prefixlint.analyzer.interpreter.tracing.interpreter import Interpreter
from prefixlint.analyzer.interpreter.values.atoms import Const
from prefixlint.analyzer.interpreter.values.inspect import origins_of
from prefixlint.analyzer.locator.call_chain import CallChain


def result(source, **others):
    files = {f"/p/{name}.py": text.encode() for name, text in {"main": source, **others}.items()}
    project = Project.of(files)
    tree = project.tree("/p/main.py")
    machine = Interpreter(Context(resolver(project), CallChain(), {}), tree)
    return imports.execute(machine, tree, is_main=True).cell("result").value


def computed(source, **names):
    exec(source, names)
    return names["result"]


KNOWN = {
    "closure": "def outer():\n x = 'a'\n def inner():\n  nonlocal x\n  x = 'b'\n inner()\n return x\nresult = outer()",
    "global": "result = 'a'\ndef f():\n global result\n result = 'b'\nf()",
    "alias": "a = ['x']\nb = a\nb.append('y')\nresult = a[-1]",
    "copy": "a = ['x']\nb = list(a)\nb.append('y')\nresult = a[-1]",
    "deepcopy": "import copy\na = [{'k': 'x'}]\nb = copy.deepcopy(a)\nb[0]['k'] = 'y'\nresult = a[0]['k']",
    "json": "import json\nresult = json.loads(json.dumps({'k': ['x']}))['k'][0]",
    "unpacking": "first, *middle, last = 'a', 'b', 'c'\nresult = middle[0] + last",
    "arguments": "def f(a, b='x', *rest, c, **more):\n return b + rest[0] + c + more['d']\nresult = f(1, *['y'], 'r', c='c', **{'d': 'd'})",
    "super": "class A:\n def f(self): return 'a'\nclass B(A):\n def f(self): return super().f() + 'b'\nresult = B().f()",
    "diamond": "class A:\n x = 'a'\nclass B(A): pass\nclass C(A):\n x = 'c'\nclass D(B, C): pass\nresult = D().x",
    "property": "class A:\n @property\n def x(self): return self._x\n @x.setter\n def x(self, v): self._x = v + '!'\na = A()\na.x = 'v'\nresult = a.x",
    "classmethod": "class A:\n x = 'a'\n @classmethod\n def f(cls): return cls.x\nclass B(A):\n x = 'b'\nresult = B.f()",
    "dataclass": "from dataclasses import dataclass, replace\n@dataclass\nclass A:\n x: str\n y: str = 'y'\nresult = replace(A('x'), x='z').x + A('x').y",
    "getattr hook": "class A:\n def __getattr__(self, name): return name\nresult = A().word",
    "call": "class A:\n def __call__(self, x): return x + 'b'\nresult = A()('a')",
    "finally": "log = ['a']\ndef f():\n try:\n  return 1\n finally:\n  log.append('b')\nf()\nresult = log[-1]",
    "handler": "try:\n result = 'a'\n raise ValueError\nexcept ValueError:\n result += 'b'",
    "with": "class A:\n def __enter__(self): return 'in'\n def __exit__(self, *_): pass\nwith A() as result: pass",
    "contextmanager": "import contextlib\n@contextlib.contextmanager\ndef f():\n yield 'in'\nwith f() as result: pass",
    "generator": "def g():\n yield 'a'\n yield from ['b']\nresult = ''\nfor x in g(): result += x",
    "decorator": "def d(f):\n def w(x): return f(x + 'd')\n return w\n@d\ndef f(x): return x\n@d\ndef g(x): return f(x)\n@d\ndef h(x): return g(x)\nresult = h('a')",
    "cache": "import functools\nlog = ['a']\n@functools.cache\ndef f(): return log[-1]\nf()\nlog.append('b')\nresult = f()",
    "partial": "from functools import partial\ndef f(a, b): return a + b\nresult = partial(f, 'a')(b='b')",
    "pattern": "match {'type': 'text', 'v': ['x']}:\n case {'type': 'image'}: result = 'no'\n case {'v': [result]}: pass",
    "context variable": "from contextvars import ContextVar\nv = ContextVar('v', default='a')\nt = v.set('b')\nresult = v.get()\nv.reset(t)\nresult += v.get()",
    "comprehension": "result = {k: v for k, v in {'a': 'x', 'b': 'y'}.items() if k != 'a'}.get('a', 'gone')",
    "walrus": "result = x + 'b' if (x := 'a') else 'c'",
    "break": "for result in ['a', 'b', 'c']:\n if result == 'b': break\nelse:\n result = 'd'",
    "long if": "x = 11\nif x == 0: result = 0\n" + "".join(f"elif x == {n}: result = {n}\n" for n in range(1, 14)),
    "defaultdict": "from collections import defaultdict\nd = defaultdict(list)\nd['k'].append('a')\nresult = d['k'][0]",
}


@pytest.mark.parametrize("source", KNOWN.values(), ids=KNOWN)
def test_a_value_is_known(source):
    assert result(source).atoms == (Const(computed(source)),)


@pytest.mark.parametrize(
    "source",
    [
        "from lib import *\nresult = word",
        "import lib as other\nresult = other.word",
        "from importlib import import_module\nresult = import_module('lib').word",
    ],
)
def test_a_value_is_known_across_modules(source):
    assert result(source, lib="word = 'a'").constant == "a"


@pytest.mark.parametrize(
    ("source", "kind"),
    [
        ("from time import time as t\nresult = f'{t()}'", "clock"),
        ("import uuid\nresult = 'a' + str(uuid.uuid4())", "random"),
        ("result = open('notes').read()", "file"),
        ("result = input().strip()", "typed"),
        ("def now(): return 'noon'\nresult = now()", None),
    ],
)
def test_what_changes_is_known_by_its_import(source, kind):
    assert {origin.kind for origin in origins_of(result(source)) if origin.tick} == {kind} - {None}


WORDS = st.sampled_from(["'a'", "'b'", "x", "y", "box['k']", "items[-1]", "same(x)", "(x if flags[2] else 'c')"])
SIMPLE = st.builds(
    str.format,
    st.sampled_from(["x = {}", "y = {}", "box['k'] = {}", "items.append({})", "put(box, {})", "return {}"]),
    WORDS,
)


def compound(inner):
    block = st.lists(inner, min_size=1, max_size=3).map(lambda lines: "\n".join(lines).replace("\n", "\n "))
    shapes = [
        "if flags[0]:\n {}\nelse:\n {}",
        "if flags[1]:\n {}\nelif x == y:\n {}",
        "for y in ('d', 'e'):\n {}\nelse:\n {}",
        "try:\n {}\nfinally:\n {}",
    ]
    return st.builds(str.format, st.sampled_from(shapes), block, block)


@settings(max_examples=150)
@given(st.lists(st.recursive(SIMPLE, compound, max_leaves=6), max_size=4), WORDS, st.tuples(*[st.booleans()] * 3))
def test_what_is_known_covers_what_python_computes(statements, last, flags):
    head = """
        def same(value): return value
        def put(box, value): box['k'] = value
        def program():
         x, y, box, items = 'x', 'y', {'k': 'k'}, ['i']
    """
    body = "\n".join([*statements, f"return {last}"]).replace("\n", "\n ")
    source = f"{dedent(head).rstrip()}\n {body}\nresult = program()\n"
    value = result(source)
    assert value.atoms
    assert computed(source, flags=flags) in {origin.detail for origin in origins_of(value) if origin.kind == "literal"}
