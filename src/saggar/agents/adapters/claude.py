"""Claude Code."""

from collections.abc import Iterator

from saggar.agents.adapter import (
    DUMMY_KEY,
    EVERY_EFFORT,
    Adapter,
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
    total,
)
from saggar.system.jsondata import Json

INPUT_KINDS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")


def _launch(request: Request) -> Launch:
    return Launch(
        [
            *("-p", "--output-format", "stream-json", "--verbose"),
            # --dangerously-skip-permissions is refused as root, which is common in containers.
            *("--permission-mode=acceptEdits", "--allowedTools=Bash"),
            *option("--model", request.model),
            *option("--effort", request.effort),
            *option("--resume", request.conversation),
        ],
        stdin=request.prompt,
        env={"DISABLE_AUTOUPDATER": "1"},
    )


def hear(event: Json, report: Report) -> None:
    report.conversation = event.get("session_id") or report.conversation
    if event["type"] == "result":
        report.complete = True
        report.text = event.get("result") or ""
        report.input_tokens = total(*(pick(event, "usage", kind) for kind in INPUT_KINDS))
        report.output_tokens = pick(event, "usage", "output_tokens")
        report.cost_usd = event.get("total_cost_usd")
        # A refused login still has the subtype "success".
        if event.get("is_error"):
            report.error = _failure(event)


def _failure(result: Json) -> str:
    details = pick(result, "error", "message") or " ".join(result.get("errors") or [])
    return result.get("result") or details or str(result.get("subtype"))


def narrate(event: Json) -> Iterator[Line]:
    if event["type"] == "result":
        failed = event.get("is_error")
        yield Line("error", _failure(event)) if failed else Line("said", event["result"])
    for block in pick(event, "message", "content") or []:
        match block:
            case {"type": "text", "text": text} if event["type"] == "assistant":
                yield Line("said", text)
            case {"type": "tool_use", "name": name}:
                yield did(name, block.get("input"))
            case {"type": "tool_result", "content": content}:
                yield got(content)


def _stage(url: str) -> Stage:
    return Stage(
        env={
            "ANTHROPIC_BASE_URL": url,
            "ANTHROPIC_API_KEY": DUMMY_KEY,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_MAX_RETRIES": "0",
        }
    )


ADAPTER = Adapter(
    name="claude",
    binary="claude",
    install_method="npm",
    package="@anthropic-ai/claude-code",
    cheapest_model="haiku",
    launch=_launch,
    hear=hear,
    narrate=narrate,
    stage=_stage,
    write_file=lambda path, text: ToolCall("Write", {"file_path": str(path), "content": text}),
    conversations=True,
    efforts=EVERY_EFFORT,
    reports=("tokens", "cost"),
    cumulative=("cost",),
    login_files=(".claude", ".claude.json"),
    login_variables=("ANTHROPIC_", "CLAUDE_"),
)
