"""Under `pytest --prefixlint`, audits each test's requests separately."""

import shutil
from collections.abc import Generator
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest

from prefixlint.check import settings
from prefixlint.findings import Report
from prefixlint.report import text
from prefixlint.runtime import joining, lifetime, probe, recording


def settings_of(config: pytest.Config) -> settings.Settings:
    return settings.for_paths([config.rootpath]).overridden(target_model=config.getoption("prefixlint_target_model"))


class Watcher:
    def __init__(self, config: pytest.Config) -> None:
        self.settings, self.base = settings_of(config), config.invocation_params.dir
        self.log = probe.install()
        self.outer = self.log.folder
        self.scratch = lifetime.Scratch()
        config.add_cleanup(self.scratch.close)
        self.analyses: dict[frozenset[str], Report] = {}

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self) -> Generator[None, Any, Any]:
        self.log.folder = str(self.scratch.recordings())
        try:
            return (yield)
        finally:
            if self.outer:  # `prefixlint run` started this pytest, and wants the requests too.
                recording.merge_recordings(Path(self.log.folder), Path(self.outer))
            shutil.rmtree(self.log.folder, ignore_errors=True)
            self.log.folder = self.outer

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, Any, Any]:
        try:
            result = yield
        except Exception:
            if message := self._breaks(item):
                item.add_report_section("call", "prefixlint", message)
            raise
        if message := self._breaks(item):
            pytest.fail(message, pytrace=False)
        return result

    def _breaks(self, item: pytest.Item) -> str:
        if item.get_closest_marker("prefixlint_ignore"):
            return ""
        recorded = recording.audit(Path(self.log.folder), self.settings)
        if recorded.is_partial:
            return f"prefixlint: {recording.LOST}"
        for _, problem in recorded.problems[:1]:
            item.warn(pytest.PytestWarning(f"prefixlint: {problem}"))
        if not replace(joining.joined(recorded, Report(), self.base), errors=()).fails(self.settings.fail_on):
            return ""
        senders = frozenset(frame.path for stack in recorded.stacks for frame in stack[:1])
        if senders not in self.analyses:
            self.analyses[senders] = joining.analysis(recorded, self.settings, self.base)
        return text.findings(joining.joined(recorded, self.analyses[senders], self.base), colour=False).rstrip()
