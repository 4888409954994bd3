"""Calling an OpenEvolve evaluator's functions, and saving what each returned."""

from __future__ import annotations

import importlib.util
import json
import sys
from itertools import takewhile
from pathlib import Path
from typing import Any

from .child import Child

_STAGES = ("evaluate_stage1", "evaluate_stage2", "evaluate_stage3")


def main() -> None:
    with Child() as child:
        spec = importlib.util.spec_from_file_location("evaluation_module", child.evaluator)
        assert spec and spec.loader
        module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        thresholds, stages = child.settings["thresholds"], []
        wanted = _STAGES[: len(thresholds) + 1] if thresholds else ()
        for name in list(takewhile(vars(module).__contains__, wanted)) or ["evaluate"]:
            child.restart_clock()
            arguments = child.settings["arguments"] if name == "evaluate" else {}
            stages.append(_unpacked(name, getattr(module, name)(child.candidate, **arguments)))
        Path(child.results, "stages.json").write_text(json.dumps({"stages": stages}))


def _unpacked(function: str, result: Any) -> dict[str, Any]:
    metrics = result if isinstance(result, dict) else getattr(result, "metrics", None)
    if not isinstance(metrics, dict):
        kind = type(result).__name__
        raise TypeError(f"{function} returned {kind}, not a dict or an EvaluationResult")
    parts = {"metrics": metrics, "artifacts": getattr(result, "artifacts", None) or {}}
    return {part: {str(k): _plain(v) for k, v in held.items()} for part, held in parts.items()}


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):  # numpy, torch and jax
        value = value.tolist()
    if value is None or isinstance(value, (int, float, str)):
        return value
    if isinstance(value, bytes):
        return f"({len(value)} bytes)" if b"\0" in value else value.decode(errors="replace")
    return float(value) if hasattr(value, "__float__") else str(value)
