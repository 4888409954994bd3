"""A run's figures in words, the same on a terminal and on a page."""

from saggar.engine.record.candidate import Candidate
from saggar.engine.record.measured import Reading
from saggar.engine.record.result import Change, Figures, Result
from saggar.engine.record.runs import Runs
from saggar.engine.record.state import RunState
from saggar.report.subjects import subject
from saggar.system.jsondata import Json
from saggar.system.text import counted


def score(value: float | None, unit: str = "", beside: float | None = None) -> str:
    if value is None:
        return "-"
    is_dust = beside is not None and f"{value:.10g}" == f"{beside:.10g}"
    return f"{rounded(value, None if is_dust else beside)} {unit}".rstrip()


def score_of(state: RunState, row: Candidate) -> str:
    """With the digits that tell it from the best before it."""
    return score(row.score, state.unit, state.archive.best_before(row).score)


def rounded(value: float | None, beside: float | None = None) -> str:
    """To four digits, or as many as tell it from the figure `beside` it. Whole digits all stay."""
    if value is None:
        return "-"
    other = None if beside == value else beside
    digits = next(n for n in range(4, 18) if other is None or f"{value:.{n}g}" != f"{other:.{n}g}")
    if abs(value) < 1e15:
        digits = max(digits, len(f"{abs(value):.0f}"))
    return f"{value:.{digits}g}"


def movement(before: float | None, after: float | None, unit: str = "") -> str:
    if before is None:
        return "-" if after is None else f"to {score(after, unit)}"
    percent = change(after, before)
    span = f"from {rounded(before, after)} to {rounded(after, before)} {unit}".rstrip()
    return f"{span} ({percent})" if percent else span


def change(best: float | None, baseline: float | None) -> str:
    if best is None or not baseline or best == baseline:
        return ""
    return f"{(best - baseline) / abs(baseline):+.1%}"


def percent_of(figures: Figures) -> str:
    return change(figures.after.score, figures.before.score) or "0%"


def against_baseline(state: RunState, figures: Figures | None = None) -> str:
    """The stored scores stand side by side only where the pairs agree with them."""
    archive = state.archive
    best, baseline = archive.best.score, archive.baseline.score
    before, after = figures or (archive.baseline.reading, archive.level(archive.best))
    percent, said = change(after.score, before.score), f"best {score_of(state, archive.best)}"
    if baseline is None:
        return said
    if (before.score, after.score) != (baseline, best):
        name = f"best is try {archive.best.label}" if archive.keeps else said
        return f"{name} ({percent or 'no gain'} beside the baseline)"
    facts = [f"baseline {score(baseline, state.unit, best)}", percent]
    return f"{said} ({', '.join(filter(None, facts))})"


def metric_value(name: str, reading: Reading) -> str:
    return score(reading.metrics.get(name), reading.units.get(name, ""))


def metrics(reading: Reading) -> str:
    return ", ".join(f"{name} = {metric_value(name, reading)}" for name in reading.metrics)


def metric_change(name: str, best: Reading, baseline: Reading) -> str:
    is_comparable = best.all_units[name] == baseline.all_units.get(name)
    return change(best.metrics[name], baseline.metrics[name]) if is_comparable else ""


def metric(name: str, best: Reading, baseline: Reading) -> str:
    text = f"{name}: {metric_value(name, best)}"
    if best is baseline or name not in baseline.metrics:
        return text
    facts = [f"baseline {metric_value(name, baseline)}", metric_change(name, best, baseline)]
    return f"{text} ({', '.join(filter(None, facts))})"


def tally(runs: Runs) -> str:
    archive = runs.present.state.archive
    kept, scores = len(archive.kept), against_baseline(runs.present.state, runs.figures)
    scores = "nothing measured" if kept and archive.best.score is None else scores
    return f"Kept {kept} of {counted(archive.tried, 'change')}; {scores}"


def verdict(result: Result) -> str:
    if not (found := result.verdict):
        return "The result is not verified yet."
    if not found.after:
        return found.reason
    what, unit = ("its CPU time", "s") if found.by_cpu_time else ("it", result.unit)
    went = movement(result.figures.before.score, result.figures.after.score, unit)
    return f"{found.reason} Measured afresh in {counted(found.pairs, 'pair')}, {what} went {went}."


def headline(each: Change) -> str:
    """As its commit will be headed."""
    return (each.kind != "edit" and subject(each.words).short) or each.words


def effect(each: Change) -> str:
    """What one change of the result did."""
    percent = each.figures and change(each.figures.after.score, each.figures.before.score)
    kind = {"near miss": "not kept by itself, but built on", "edit": "by a person"}.get(each.kind)
    return ", ".join(filter(None, [percent, kind, each.suspect and "suspect"]))


def spend(cost_usd: float | None, unpriced_turns: int, estimated: bool = False) -> str:
    if cost_usd is None:
        return "cost unknown"
    return f"{'at least ' if unpriced_turns else ''}{'about ' if estimated else ''}${cost_usd:.2f}"


def spent(state: RunState) -> str:
    """With what the turns under way have cost so far."""
    cost = state.spent_so_far if state.spending else state.cost_usd
    return spend(cost, state.unpriced_turns, state.cost_estimated or bool(state.spending))


def agent(admission: Json) -> str:
    receipt = admission["receipt_sha256"]
    proof = f"{admission['verdict']}, receipt {receipt}" if receipt else "not probed"
    return f"{admission['adapter']} {admission['version']}: {admission['standing']}, {proof}"
