"""What an agent is told."""

import re

from saggar.engine.host.context import Context
from saggar.engine.record.log import RunLog, RunState
from saggar.engine.turns import results_file as history
from saggar.engine.workspace.checkout import ESCALATION, RESULTS, TASK_RESULT
from saggar.pack.document import read_text
from saggar.pack.model import Pack
from saggar.pack.task import Task

_RECENT_ROWS = 10
_DIFF_SHOWN = 3000
_DEFAULT_METHOD = f"""\
You are improving the code in this folder, one measured change at a time. Nobody is watching, so
do not ask questions.

## Goal

{{{{GOAL}}}}

## Where things stand

{{{{STATUS}}}}

## Your turn

Make one focused change that you expect to improve the score, and end with a line that says what
you changed. A judge then measures it: it is kept if it is better, and undone if not. {RESULTS}
lists all that has been tried, so do not repeat what failed.

Leave your change in the files; do not commit. Improve the real thing, never the measurement.
If the goal cannot be pursued without a person, write {{"reason": "..."}} to {ESCALATION}.

{{{{STEER}}}}
"""


def for_proposal(pack: Pack, log: RunLog, context: Context, inputs: str) -> str:
    steer = _steer(pack, context)
    parts = {
        "GOAL": pack.goal.strip() or "Improve the score.",
        "STATUS": _status(pack, log.state) + _runners_up(log),
        "STEER": f"## From the operator\n\n{steer.strip()}" if steer.strip() else "",
    }
    method = pack.method or _DEFAULT_METHOD
    prompt = re.sub(r"\{\{(GOAL|STATUS|STEER)\}\}", lambda found: parts[found[1]], method)
    if parts["STEER"] and "{{STEER}}" not in method:
        prompt += f"\n\n{parts['STEER']}"
    return prompt.rstrip() + "\n" + inputs


def for_task(task: Task, inputs: str) -> str:
    fields = f", with the fields {', '.join(task.emits)}" if task.emits else ""
    return (
        f"{task.prompt}\n{inputs}\n## Result\n\nWhen you are done, write your "
        f"result to {TASK_RESULT} in the current folder, as one JSON object{fields}.\n"
    )


def _status(pack: Pack, state: RunState) -> str:
    judge = pack.manifest.judge
    assert judge
    lines = [
        f"This is iteration {state.iteration + 1}. The judge runs `{judge.measure_cmd}` and "
        f"reports {judge.objective}; {judge.direction} is better.",
        f"Best so far: {history.score_text(state.best['score'])}. "
        f"Baseline: {history.score_text(state.baseline['score'])}.",
    ]
    recent = [r for r in state.rows[-_RECENT_ROWS:] if "slot" not in r or r["decision"] == "keep"]
    if frozen := {file.within or path for path, file in pack.injects.items() if file.frozen}:
        lines.append(f"These are frozen, and edits are undone: {', '.join(sorted(frozen)[:20])}.")
    return "\n".join([*lines, "", history.table(recent).rstrip()])


def _runners_up(log: RunLog) -> str:
    text = ""
    for row in log.state.rows[: len(log.state.wide) + 1]:
        if row.get("runner_up") and row["diff"]:
            with (log.path.parent / row["diff"]).open(errors="replace") as diff:
                text += (
                    f"\n\nAnother first attempt scored {history.score_text(row['score'])}, by this "
                    f"approach: {row['approach']}\n\n{diff.read(_DIFF_SHOWN)}"
                )
    return text


def _steer(pack: Pack, context: Context) -> str:
    path = pack.folder / "STEER.md"
    try:
        return read_text(path)[1] if path.exists() else ""
    except ValueError as error:
        context.warn_once(f"{path} is left out of the prompt: it {error}")
        return ""
