"""From an iteration's results to a row in the log, and to the keep or discard that it records."""

from dataclasses import dataclass

from saggar.engine.judging import noise
from saggar.engine.judging.judge import Judge
from saggar.engine.judging.reading import Decision, Reading
from saggar.engine.record.log import RunLog
from saggar.engine.search.best import Incumbent
from saggar.engine.search.replay import Replay
from saggar.engine.turns.results_file import score_text
from saggar.engine.workflow.interpreter import Results, first_required_failure
from saggar.engine.workflow.iteration import Iteration
from saggar.engine.workspace.checkout import Trees
from saggar.system.jsondata import Json
from saggar.system.text import gist


@dataclass(frozen=True)
class Ruling:
    row: Json
    solved: bool
    trees: Trees


@dataclass(frozen=True)
class Referee:
    incumbent: Incumbent
    judge: Judge
    log: RunLog

    def settle_baseline(self) -> None:
        table, commits = self.judge.table, self.log.state.commits
        reading, reason = Reading(), "not measured"
        if not table.skip_baseline:
            runs = table.confirm.runs if table.confirm else 1
            readings = self.judge.measure_repeatedly("The baseline", commits, runs)
            reading, reason = noise.median_reading(readings), ""
        self.incumbent.advance(commits, 0)
        self._record(
            self.row(0, "baseline", reason, reading) | {"commits": commits}, reading.solved
        )

    def rule(self, iteration: Iteration, results: Results, number: int, diff_name: str) -> Ruling:
        plan = iteration.pack.plan
        tasks = {task.name: task for task in plan.tasks}
        decide = tasks[plan.result or ""]
        reading = iteration.readings.get(decide.reads_from or "", Reading())
        failed = first_required_failure(plan.stage("iteration"), results)
        if culprit := failed or (not results[decide.name].passed and decide.name):
            prefix = "" if tasks[culprit].op in ("apply", "measure") else f"{culprit}: "
            decision = Decision(False, prefix + results[culprit].reason)
        else:
            decision = iteration.decisions[decide.name]
        trees = iteration.candidate or self.incumbent.workspace.snapshot()
        facts = {
            "change": iteration.change,
            "touched": self.judge.shell.context.mask.data(sorted(iteration.touched)),
            "diff": self.incumbent.save_diff(trees, diff_name),
        }
        if decision.keep and self.judge.table.confirm and not reading.solved:
            replay = Replay(iteration, results, decide.reads_from or "", self.incumbent)
            decision, reading, facts["confirm"] = self._confirm(decision, reading, replay)
        row = self.row(number, "keep" if decision.keep else "discard", decision.reason, reading)
        return Ruling(row | facts, reading.solved, trees)

    def settle(self, ruling: Ruling) -> None:
        """For a keep, the world must be the candidate's."""
        row, state = ruling.row, self.log.state
        if row["decision"] == "keep":
            commits = self.incumbent.workspace.commit(
                ruling.trees, state.commits, self._message(row)
            )
            self.incumbent.advance(commits, state.kept + 1)
            row = row | {"commits": commits}
        self._record(row, ruling.solved)

    def row(self, number: int, decision: str, reason: str, reading: Reading) -> Json:
        return {
            "iter": number,
            "decision": decision,
            "score": reading.score,
            "tiebreak": reading.tiebreak,
            "note": reading.note,
            "detail": reading.detail,
            "reason": gist(self.judge.shell.context.mask.text(reason), 1000),
            "change": "",
            "touched": [],
        }

    def _confirm(
        self, decision: Decision, reading: Reading, replay: Replay
    ) -> tuple[Decision, Reading, Json]:
        assert self.judge.table.confirm
        if self.log.state.best["score"] is not None:
            return noise.confirm(reading, replay.read, self.judge.table)
        # Under skip_baseline the first keep stands for the baseline, so it too is a median.
        again = [replay.read(True) for _ in range(self.judge.table.confirm.runs - 1)]
        return decision, noise.median_reading([*again, reading]), {}

    def _record(self, row: Json, solved: bool) -> None:
        self.log.append("row", row=row, solved=solved)
        self.judge.shell.context.progress.row(row)

    def _message(self, row: Json) -> str:
        before, after = score_text(self.log.state.best["score"]), score_text(row["score"])
        step = f"Iteration {row['iter']}" if row["iter"] else "Wide round"
        subject = f"{step}: {self.judge.table.objective} {before} -> {after}"
        return "\n\n".join(filter(None, [subject, row["change"], row["note"]])) + "\n"
