"""Turns what each rank reported about a test into the one result that pytest shows."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import pytest

# Errors that only pass on another rank's failure, and so must not take its place.
_ECHOES = ("PeerError", "RankExited", "CollectiveTimeout")


@dataclass
class Account:
    """What is known of one rank's run of a test."""

    rank: int
    reports: list[pytest.TestReport] = field(default_factory=list)
    warnings: list[list[Any]] = field(default_factory=list)
    output: str = ""
    finished: bool = False

    @property
    def raised(self) -> bool:
        """Whether the test ended in an exception, so that other ranks may wait in vain."""
        return any(failed(report) or _failed_as_expected(report) for report in self.reports)


def pack(config: pytest.Config, report: pytest.TestReport) -> Any:
    return config.hook.pytest_report_to_serializable(config=config, report=report)


def unpack(config: pytest.Config, data: Any) -> pytest.TestReport:
    report = config.hook.pytest_report_from_serializable(config=config, data=data)
    assert isinstance(report, pytest.TestReport)
    if isinstance(report.longrepr, list):  # a skip's place and reason, after JSON
        report.longrepr = tuple(report.longrepr)
    return report


def pack_warning(warning: warnings.WarningMessage) -> list[Any]:
    return [str(warning.message), warning.category.__name__, warning.filename, warning.lineno]


def name_ranks(ranks: Iterable[int]) -> str:
    """`rank 1`, or `ranks 0, 2`."""
    numbers = [str(rank) for rank in ranks]
    return f"rank{'s' * (len(numbers) > 1)} {', '.join(numbers)}"


def decide(item: pytest.Item, accounts: Sequence[Account], accident: str = "") -> pytest.TestReport:
    """The test's result. `accident` describes a hang or a crash, if there was one."""
    reports = [(account.rank, report) for account in accounts for report in account.reports]
    failures = [(rank, report) for rank, report in reports if failed(report)]
    expected = [report for _, report in reports if _failed_as_expected(report)]
    if failures:
        result = _describe_failures(failures, accounts)
        if accident:
            result.sections.append(("The job", accident))
    elif expected:
        result = expected[0]
    elif accident:
        result = blank(item, "call")
        result.outcome, result.longrepr = "failed", accident
    else:  # a strict xfail that passed, else a skip, else a pass
        result = min(
            (report for _, report in reports if not _is_subtest(report)),
            key=lambda report: (not report.failed, not report.skipped, report.when != "call"),
        )
    result.nodeid, result.location = item.nodeid, item.location
    result.sections += [
        (f"Captured stdout and stderr of rank {account.rank}", account.output)
        for account in accounts
        if account.output
    ]
    return result


def failed(report: pytest.TestReport) -> bool:
    # Under xfail a rank may pass as long as another one fails.
    return report.failed and not str(report.longrepr).startswith("[XPASS(strict)]")


def _failed_as_expected(report: pytest.TestReport) -> bool:
    # A test goes on after a subtest, and may yet fail in earnest.
    return report.skipped and hasattr(report, "wasxfail") and not _is_subtest(report)


def _is_subtest(report: pytest.TestReport) -> bool:
    return type(report) is not pytest.TestReport


def _headline(report: pytest.TestReport) -> str:
    crash = getattr(report.longrepr, "reprcrash", None)
    return str(crash.message if crash else report.longrepr).partition("\n")[0]


def _describe_failures(
    failures: list[tuple[int, pytest.TestReport]], accounts: Sequence[Account]
) -> pytest.TestReport:
    """The lowest rank's own failure in full, with a line for each different one."""
    ranks_by_headline: dict[str, list[int]] = {}
    for rank, report in failures:
        ranks_by_headline.setdefault(_headline(report), []).append(rank)
    lines = [f"{name_ranks(ranks)}: {headline}" for headline, ranks in ranks_by_headline.items()]
    if waiting := [account.rank for account in accounts if not account.finished]:
        lines.append(f"{name_ranks(waiting)}: had not finished when the job ended")

    rank, shown = min(
        failures, key=lambda failure: _headline(failure[1]).partition(":")[0].endswith(_ECHOES)
    )
    title = f"Failed on rank {rank} of {len(accounts)}"
    error: Any = shown.longrepr
    if getattr(error, "reprcrash", None):
        error.reprcrash.message = f"rank {rank}: {error.reprcrash.message}"
        error.addsection(title, "\n".join(lines))
    else:
        shown.longrepr = f"{error}\n{title}"
    return shown


def blank(item: pytest.Item, when: Literal["setup", "call", "teardown"]) -> pytest.TestReport:
    """A passed phase."""
    keywords: dict[str, Literal[1]] = dict.fromkeys(item.keywords, 1)
    return pytest.TestReport(item.nodeid, item.location, keywords, "passed", None, when)


def publish(item: pytest.Item, result: pytest.TestReport, teardown: pytest.TestReport) -> None:
    """Log a result as the phases that pytest's reporters expect."""
    phases = [result] if result.when == "setup" else [blank(item, "setup"), result]
    if result.when == "teardown":
        phases.insert(1, blank(item, "call"))
    else:
        # The JUnit report takes a test's properties and output from its last phase.
        teardown.user_properties, teardown.sections = result.user_properties, result.sections
        phases.append(teardown)
    for report in phases:
        item.ihook.pytest_runtest_logreport(report=report)
    item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)


def publish_warnings(item: pytest.Item, accounts: Sequence[Account]) -> None:
    """Add the ranks' warnings to pytest's summary, each once."""
    distinct = dict.fromkeys(tuple(warning) for account in accounts for warning in account.warnings)
    for text, category_name, filename, line in distinct:
        category = type(category_name, (Warning,), {})
        warning = warnings.WarningMessage(category(text), category, filename, line)
        origin = {"when": "runtest", "nodeid": item.nodeid, "location": None}
        item.ihook.pytest_warning_recorded.call_historic(
            kwargs={"warning_message": warning, **origin}
        )
