import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import ROOT

from saggar.agents.versions import read_version
from saggar.canary.help_text import read_help

CAPTURES = ROOT.parent / "shared/data/help"


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        ("  --json-schema <file>  A schema", "--json-schema"),
        ("  -M, --max N  Most", "-M --max"),
        ("  --a  Use with --b, or\n       --c when wrapped\n  --d  Last", "--a --d"),
        ("  --a <x>\n      --b is what this replaces\n      --c\n  --d", "--a --d"),
        (
            "  -a, --all\n          Words\n\n          --b  too\n      --c\n          More",
            "-a --all --c",
        ),
        ("Options:\n  --a  A\n\nExamples:\n  tool -f x \\\n    --b\n\nMore:\n  --c  C", "--a --c"),
        ("--json was removed\n  --yaml is no longer supported\nUse --toml instead", ""),
        ("usage: tool [-h] [--a A]\n            [--b | --c=X]\n\nSee --d", "-h --a --b --c"),
        (
            "\x1b[1m  --a\x1b[0m  A\r\n  \x1b]8;;x\x1b\\--b\x1b]8;;\x07  B\n  -\b--\b-c\bc  C",
            "--a --b --c",
        ),
        (
            "\u2502 --a,--b  -c   TEXT  Words \u2502\n\u2502 --lon\u2026              Cut   \u2502",
            "--a --b -c",
        ),
        ("  -a string\n    \tSee -b\n  --[no-]c  C\n  --d print more", "-a --c --no-c --d"),
    ],
)
def test_flags_count_only_where_they_are_listed(text, flags):
    assert read_help(text, "tool").flags == set(flags.split())


def test_subcommands_count_only_where_they_are_listed():
    text = "Can exec things\n\nCommands:\n  run|r [x]  Like resume\n  tool mcp   Servers\n"
    commands = read_help(text, "tool").commands
    assert commands >= {"run", "r", "mcp"}
    assert not commands & {"exec", "resume"}


names = st.lists(
    st.from_regex(r"--[a-z]{1,6}(-[a-z]{1,4})?", fullmatch=True), unique=True, min_size=2
)


@given(
    names,
    st.sampled_from(
        ["  {0:<14}  See {1}", "  {0:<14}  See\n" + " " * 18 + "{1}", "  {0} <x>\n          {1}"]
    ),
)
def test_a_mention_is_never_a_listing(flags, row):
    mentioned, *listed = flags
    text = "Options:\n" + "\n".join(row.format(flag, mentioned) for flag in listed)
    assert read_help(text, "tool").flags == set(listed)


@pytest.mark.skipif(not CAPTURES.is_dir(), reason="the vendors' help texts are not here")
class TestCaptures:
    @pytest.mark.parametrize(
        ("capture", "listed", "unlisted"),
        [
            ("clai-2.62.0/help", "-m -a --no-stream web", "--stream"),
            (
                "claude-2.1.358/help",
                "-p --allowedTools --json-schema",
                "--json --permission-prompt-tool --max-turns",
            ),
            ("codex-0.125.0/help-exec", "--full-auto --json -m exec resume", "--last -M"),
            ("codex-0.128.0/help-exec", "--json exec", "--full-auto"),
            ("codex-0.147.0/help-exec", "--json", "--full-auto"),
            ("codex-0.177.3/help", "exec -m", "--json"),
            ("droid-0.215.0/help", "exec", "-f"),
            ("droid-0.215.0/help-exec", "-f --auto exec", "--force"),
            ("gemini-0.10.0/help", "--all-files -a --checkpointing", "--skip-trust"),
            ("gemini-0.11.3/help", "-m", "--all-files -a --checkpointing"),
            ("gemini-0.39.0/help", "--approval-mode", "--skip-trust"),
            ("gemini-0.39.1/help", "--approval-mode --skip-trust", "-a"),
            ("gemini-0.72.0/help", "--resume -o mcp", "--json"),
            ("kimi-cli-1.51.0/help", "--work-dir -w --session -S", "--res --resume"),
            ("kimi-cli-1.52.0/help", "", "-fsSL install"),
            ("kimi-code-2.1.0/help", "-S --prompt export", "--print"),
            ("opencode-1.17.11/help-run", "--dangerously-skip-permissions run", "--auto"),
            ("opencode-1.18.3/help-run", "--auto run", "--dangerously-skip-permissions"),
            ("qwen-0.24.4/help", "--approval-mode serve", "--http-bridge"),
        ],
    )
    def test_drift_and_traps(self, capture, listed, unlisted):
        listing = read_help((CAPTURES / f"{capture}.txt").read_text(), capture.split("-")[0])
        tokens = listing.flags | listing.commands
        assert set(listed.split()) <= tokens
        assert not set(unlisted.split()) & tokens

    def test_versions(self):
        for path in CAPTURES.glob("*/version.txt"):
            assert read_version(path.read_text()) == path.parent.name.rpartition("-")[2]
