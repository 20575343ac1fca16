# SPDX-License-Identifier: MIT
"""The heap fixture, and TAP output for selftests/check."""

import pytest

import ralloc

_reports = []


@pytest.fixture
def heap():
    with ralloc.Heap() as new_heap:
        yield new_heap
        new_heap.check()


def pytest_runtest_logreport(report):
    if report.when == "call" or not report.passed:
        _reports.append(report)


def pytest_terminal_summary(terminalreporter):
    for report in _reports:
        terminalreporter.write_line(f"{'ok' if report.passed else 'not ok'} - {report.nodeid}")
