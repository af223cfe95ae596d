"""`pytest --prefixlint` fails the test that edits a prefix."""

import subprocess
import sys

import pytest
from support import CHAT, write

BOT = CHAT.replace(
    "client = anthropic.Anthropic()", 'client = anthropic.Anthropic(base_url="http://127.0.0.1:9", api_key="dummy")'
)
TESTS = """\
import contextlib, anthropic, pytest, steady, trimming

def talk(bot):
    for question in "abcd":
        with contextlib.suppress(anthropic.BadRequestError):
            bot.ask(question)

def test_steady(prefixlint_stand_in):
    talk(steady)
    assert len(prefixlint_stand_in.requests) == 4

def test_trimming(prefixlint_stand_in):
    talk(trimming)

@pytest.mark.prefixlint_ignore
def test_on_purpose(prefixlint_stand_in):
    talk(trimming)
"""


def run_pytest(*flags):
    return subprocess.run([sys.executable, "-m", "pytest", "-q", *flags], capture_output=True, text=True).stdout


@pytest.fixture
def suite(project):
    trimming = BOT.replace("    reply =", "    del history[:-3]\n    reply =")
    write(project, {"steady.py": BOT, "trimming.py": trimming, "test_bots.py": TESTS})


@pytest.mark.parametrize("flags", [[], ["-n", "2"]], ids=["plain", "xdist"])
def test_only_the_test_that_edits_fails(flags, suite):
    output = run_pytest("--prefixlint", *flags)
    assert "1 failed, 2 passed" in output
    assert "FAILED test_bots.py::test_trimming" in output
    assert "error[history-truncated]" in output
    assert "trimming.py:9" in output


def test_off_it_fails_nothing(suite):
    assert "3 passed" in run_pytest()


def test_off_it_loads_nothing(project):
    loaded = "sorted(name for name in sys.modules if name.startswith(('prefixlint', 'libcst')))"
    expected = ["prefixlint", "prefixlint.analyzer", "prefixlint.runtime", "prefixlint.runtime.pytest_plugin"]
    write(project, {"test_a.py": f"import sys\ndef test_modules():\n    assert {loaded} == {expected}"})
    assert "1 passed" in run_pytest()
