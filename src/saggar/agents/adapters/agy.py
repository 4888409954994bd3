"""Antigravity's agy. It is closed source, and this adapter has never been tried against it."""

from saggar.agents.adapter import ARGUMENT_LIMIT, Adapter, Exit, Launch, Report, Request, option


def _launch(request: Request) -> Launch:
    return Launch(
        [
            # saggar keeps the real deadline.
            *("--dangerously-skip-permissions", "--print-timeout", "24h"),
            *option("--model", request.model),
            *("-p", request.prompt),
        ]
    )


def _conclude(ending: Exit, report: Report) -> None:
    for line in ending.stderr.splitlines():
        if "AGY_ERROR:" in line or "print timeout after" in line:
            report.error = line
    report.text = ending.stdout.strip()
    report.complete = ending.code == 0 and bool(report.text)


ADAPTER = Adapter(
    name="agy",
    binary="agy",
    install_method="manual",
    cheapest_model=None,
    launch=_launch,
    prompt_limit=ARGUMENT_LIMIT,
    conclude=_conclude,
    login_files=(".gemini",),
    login_variables=("AGY_", "GEMINI_", "GOOGLE_"),
)
