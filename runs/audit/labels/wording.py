"""An agreement report in plain text, for a terminal."""

from collections.abc import Iterator

from adr_site.text import count_of
from runs.analysis.statistics import Estimate
from runs.audit.agreement import Agreement
from runs.audit.labels.report import Report


def report_lines(report: Report) -> Iterator[str]:
    yield (
        f"{report.name}: {count_of(report.items, 'item')}, {report.settled:,} with a majority "
        f"({report.met:,} met) and {report.unsettled:,} labelled without one."
    )
    if report.credit:
        yield f"Credit: {report.credit}"
    if report.judges:
        yield "Each judge against the majority, with 95% intervals:"
    for score in report.judges:
        kind = "matches words" if score.is_offline else f"prompt {score.prompt_version or '?'}"
        yield f"  {score.judge} ({kind}): {_figures(score.agreement)}"
        yield (
            f"    Errors: {score.lenient:,} lenient, {score.strict:,} strict. "
            f"Left out: {score.failed:,} failed, {score.not_judged:,} not judged."
        )
        if score.failure:
            yield f"    One failure: {score.failure}"
    if report.labeller_pairs:
        yield "The labellers against each other, with 95% intervals:"
    for pair in report.labeller_pairs:
        yield f"  {pair.first} and {pair.second}: {_figures(pair.agreement)}"
    if report.pairs_left_out:
        yield f"  And {count_of(report.pairs_left_out, 'pair')} with fewer items in common."


def _figures(found: Agreement) -> str:
    return f"kappa {_figure(found.kappa)}, macro-F1 {_figure(found.macro_f1)}, n = {found.count:,}"


def _figure(estimate: Estimate | None) -> str:
    if estimate is None:
        return "undefined"
    span = "{:.2f} to {:.2f}".format(*estimate.interval) if estimate.interval else "no interval"
    return f"{estimate.value:.2f} ({span})"
