"""Google's Gemini CLI."""

import json
import re
from collections.abc import Iterator

from saggar.agents.adapter import (
    DUMMY_KEY,
    Adapter,
    Fragment,
    Launch,
    Line,
    Report,
    Request,
    Stage,
    ToolCall,
    did,
    got,
    option,
    pick,
)
from saggar.system.jsondata import Json


def _launch(request: Request) -> Launch:
    return Launch(
        [
            *("--approval-mode=yolo", "--skip-trust", "-o", "stream-json"),
            *option("-m", request.model),
            *option("--resume", request.conversation),
        ],
        stdin=request.prompt,
    )


def _hear(event: Json, report: Report) -> None:
    match event["type"]:
        case "init":
            report.conversation = event["session_id"]
        case "tool_use":
            report.text = ""
        case "message" if event["role"] == "assistant":
            report.text += event["content"]
        case "result":
            report.complete = True
            report.input_tokens = pick(event, "stats", "input_tokens")
            report.output_tokens = pick(event, "stats", "output_tokens")
            if event.get("status") != "success":
                report.error = pick(event, "error", "message") or "the turn failed"


def _hear_stderr(line: str, report: Report) -> None:
    if re.match(r"Attempt \d+ failed.*Retrying", line):
        report.retrying = line


def _narrate(event: Json) -> Iterator[Line]:
    match event:
        case {"type": "message", "role": "assistant", "content": str(text)}:
            yield Line("said", Fragment(text) if event.get("delta") else text)
        case {"type": "tool_use", "tool_name": name}:
            yield did(name, event.get("parameters"))
        case {"type": "tool_result"}:
            yield got(event.get("output") or pick(event, "error", "message"))
        case {"type": "error", "message": text} | {"type": "result", "error": {"message": text}}:
            yield Line("error", text)


def _stage(url: str) -> Stage:
    settings = {
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "privacy": {"usageStatisticsEnabled": False},
    }
    return Stage(
        env={"GOOGLE_GEMINI_BASE_URL": url, "GEMINI_API_KEY": DUMMY_KEY},
        home_files={".gemini/settings.json": json.dumps(settings)},
    )


ADAPTER = Adapter(
    name="gemini",
    binary="gemini",
    install_method="npm",
    package="@google/gemini-cli",
    cheapest_model="gemini-2.5-flash-lite",
    launch=_launch,
    hear=_hear,
    narrate=_narrate,
    hear_stderr=_hear_stderr,
    stage=_stage,
    write_file=lambda path, text: ToolCall("write_file", {"file_path": str(path), "content": text}),
    conversations=True,
    reports=("tokens",),
    login_files=(".gemini",),
    login_variables=("GEMINI_", "GOOGLE_"),
)
