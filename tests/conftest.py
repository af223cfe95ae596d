import compileall
import gc
import os
from pathlib import Path

import pytest
from hypothesis import settings

TESTS = Path(__file__).parent

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")
gc.set_threshold(200_000)


def pytest_sessionstart():
    """Where writing bytecode is switched off, each process that a test starts would compile the product anew."""
    for folder in ("analyzer", "checks", "prefixlint"):
        compileall.compile_dir(TESTS.parent / folder, quiet=2)


@pytest.fixture(autouse=True, scope="session")
def isolated(tmp_path_factory):
    """No test uses the user's cache or git identity."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PREFIXLINT_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("PREFIXLINT_DEBUG", "1")
        patch.setenv("PYTHONPATH", str(TESTS / "startup"), prepend=os.pathsep)
        for table in ("MODEL_COST_MAP", "ANTHROPIC_BETA_HEADERS"):  # LiteLLM would download these.
            patch.setenv(f"LITELLM_LOCAL_{table}", "True")
        for role in ("AUTHOR", "COMMITTER"):
            patch.setenv(f"GIT_{role}_NAME", "test")
            patch.setenv(f"GIT_{role}_EMAIL", "test@example.invalid")
        yield


@pytest.fixture
def project(tmp_path, monkeypatch):
    """An empty folder, as the working directory."""
    folder = tmp_path / "project"
    folder.mkdir()
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def without_guard(monkeypatch):
    """For tests of the fixes at the cause, whose reasons to decline are not shown where the guard is offered."""
    monkeypatch.setattr("prefixlint.check.run.Run._guard_plan", lambda *_: None)


@pytest.fixture
def past_tracing_limit(monkeypatch):
    """Every history counts as too long to trace, so that only the judges see it."""
    monkeypatch.setattr("prefixlint.analyzer.locator.judges.results.MOST_TRACED", -1)
