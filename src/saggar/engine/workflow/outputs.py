"""What a task's output means."""

from saggar.engine.workflow.result import TaskResult
from saggar.pack.task import Task
from saggar.system.jsondata import Json, is_number, parse_object


def judged(task: Task, printed: bytes | str, where: str) -> TaskResult:
    """The result of a task that ended well and gave `printed` as its output."""
    try:
        output = parse_object(printed)
    except ValueError as error:
        return TaskResult("fail", reason=f"{where} must be a JSON object: {error}")
    if task.kind == "evaluate":
        fault = _evaluation_fault(task, output)
        output["pass"] = fault is None
        if fault:
            return TaskResult("fail", output, fault)
    return with_emits(task, output)


def with_emits(task: Task, output: Json) -> TaskResult:
    if missing := [name for name in task.emits if name not in output]:
        return TaskResult("fail", output, f"its output lacks {', '.join(missing)}, which it emits")
    return TaskResult("pass", output)


def top_k(task: Task, inputs: dict[str, Json]) -> TaskResult:
    if unscored := [name for name, output in inputs.items() if not is_number(output.get("score"))]:
        return TaskResult("fail", reason=f"{', '.join(unscored)} gave no finite score")
    ranked = sorted(inputs, key=lambda n: inputs[n]["score"], reverse=task.direction == "higher")
    kept = [{"task": name, "score": inputs[name]["score"]} for name in ranked[: task.k]]
    return with_emits(task, {"kept": kept, "score": kept[0]["score"]})


def _evaluation_fault(task: Task, output: Json) -> str | None:
    claimed, score = output.get("pass", True), output.get("score")
    if not isinstance(claimed, bool):
        return '"pass" must be true or false'
    if not claimed:
        return 'it reported "pass": false'
    if task.threshold is None:
        return None
    if not is_number(score):
        return "it has a threshold, and gave no finite score"
    if score > task.threshold if task.direction == "lower" else score < task.threshold:
        return f"its score {score:g} misses the threshold {task.threshold:g}"
    return None
