"""The pytest plugin. Every pytest run loads this module, so it imports the rest only when asked."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from prefixlint.runtime.stand_in import StandIn


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("prefixlint")
    group.addoption("--prefixlint", action="store_true", help="Fail a test whose requests to Claude edit a prefix.")
    group.addoption("--prefixlint-target-model", metavar="ID", help="Judge every request as if it went to this model.")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "prefixlint_ignore: this test edits a prefix on purpose")
    if config.getoption("prefixlint"):
        from prefixlint.runtime.watcher import Watcher

        config.pluginmanager.register(Watcher(config))


@pytest.fixture
def prefixlint_stand_in(request: pytest.FixtureRequest, monkeypatch: pytest.MonkeyPatch) -> Iterator["StandIn"]:
    """Answers every request to Claude that the test makes, on the loopback interface."""
    from prefixlint.runtime import probe, server, watcher
    from prefixlint.runtime.stand_in import StandIn

    stand_in = StandIn(watcher.settings_of(request.config).target_model)
    with server.serving(stand_in) as port:
        monkeypatch.setattr(probe.install(), "port", port)
        for name, value in server.environment(stand_in).items():
            monkeypatch.setenv(name, value)
        yield stand_in
