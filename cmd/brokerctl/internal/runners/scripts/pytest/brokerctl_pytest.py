"""pytest loads this under `brokerctl run`. It tells the job of each test, and marks it for its browsers."""

from __future__ import annotations

import contextlib
import json
import os
from collections import Counter
from collections.abc import Generator
from typing import Any

import pytest

FILE = os.environ.get("BROKER_TESTS_FILE", "")
WORKER = str(os.getpid())


def pytest_load_initial_conftests() -> None:
    """Claims the browsers of this process, before a project's own code reads the variables."""
    outer = os.environ.get("BROKER_TESTS_WORKER", "any-worker")
    os.environ["BROKER_TESTS_WORKER"] = WORKER
    for name in ("BROKER_PLAYWRIGHT_URL", "BROKER_WEBDRIVER_URL"):
        if name in os.environ:
            os.environ[name] = os.environ[name].replace(f"/{outer}/", f"/{WORKER}/")
    if "BROKER_CDP_URL" in os.environ:
        os.environ["BROKER_CDP_URL"] = f"{os.environ['BROKER_CDP_URL'].split('?')[0]}?worker={WORKER}"


def pytest_configure(config: pytest.Config) -> None:
    # A pytest that a test starts is that test's business.
    if FILE and "PYTEST_CURRENT_TEST" not in os.environ:
        config.pluginmanager.register(Reporter())


def failure_of(report: pytest.TestReport | pytest.CollectReport) -> dict[str, str]:
    crash = getattr(report.longrepr, "reprcrash", None)
    failure = {"error": str(crash.message)[:3500] if crash else str(report.longrepr)[-3500:]}
    entries = getattr(getattr(report.longrepr, "reprtraceback", None), "reprentries", [])
    for entry in entries:
        place = getattr(entry, "reprfileloc", None)
        if place and "-packages" not in str(place.path) and not str(place.path).startswith(".."):
            marked = [line[1:].strip() for line in entry.lines if line.startswith(">")] or entry.lines[:1]
            failure.update(failedLine=f"{place.path}:{place.lineno}", source=" ".join(marked).strip()[:300])
    source = failure.pop("source", "")
    if source:
        failure["error"] += f"\n\n> {source}"
    return failure


class Reporter:
    def __init__(self) -> None:
        # A job may run a suite twice. The workers of pytest-xdist share one run.
        self.run = os.environ.get("PYTEST_XDIST_TESTRUNUID", WORKER)
        self.attempts: Counter[str] = Counter()
        self.test: dict[str, Any] = {}
        self.seconds = 0.0
        self.result: dict[str, str] = {}
        # A test may patch open().
        self.file = -1
        with contextlib.suppress(OSError):
            self.file = os.open(FILE, os.O_WRONLY | os.O_APPEND)

    def tell(self, **line: object) -> None:
        # A full disk must not fail the tests.
        with contextlib.suppress(OSError):
            os.write(self.file, (json.dumps({"worker": WORKER, **line}) + "\n").encode())

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None, Any, None]:
        nodeid, (path, line, _) = item.nodeid, item.location
        self.attempts[nodeid] += 1
        self.test = {
            "id": f"{self.run}-{nodeid}"[-1000:],
            "title": (nodeid.partition("::")[2] or nodeid).replace("::", " › "),
            "file": path.replace(os.sep, "/") + ("" if line is None else f":{line + 1}"),
            "attempt": self.attempts[nodeid],
        }
        self.seconds, self.result = 0.0, {"outcome": "passed"}
        self.tell(**self.test, outcome="running")
        yield

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self) -> Generator[None, Any, None]:
        """Sees each phase at once. Plugins that repeat a test hold its reports back."""
        report = (yield).get_result()
        if not self.test:
            return
        self.seconds += report.duration
        if report.failed and self.result["outcome"] != "failed":
            self.result = {"outcome": "failed", **failure_of(report)}
            self.tell(**self.test, **self.result, reported=True)  # while its browser is still open
        elif report.skipped and not hasattr(report, "wasxfail"):
            reason = report.longrepr[2] if isinstance(report.longrepr, tuple) else ""
            self.result = {"outcome": "skipped", "error": reason.replace("Skipped: ", "", 1)}
        elif report.when == "call" and self.result["outcome"] == "passed":
            self.tell(**self.test, outcome="passing")
        if report.when == "teardown":
            worker = "reporter" if self.result["outcome"] == "failed" else WORKER
            self.tell(**self.test, **self.result, seconds=self.seconds, worker=worker)
            self.test = {}

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed and "PYTEST_XDIST_WORKER" not in os.environ:
            name = {"id": f"{self.run}-{report.nodeid}", "title": "(outside any test)", "file": report.nodeid}
            self.tell(**name, **failure_of(report), outcome="failed", worker="reporter")
