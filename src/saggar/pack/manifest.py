"""The keys of crucible.toml, each with its type, default and meaning."""

import fnmatch
import math
import re
import shlex
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from saggar.pack.editions import Edition
from saggar.pack.fields import (
    Declarations,
    Direction,
    Duration,
    Effort,
    InnerPath,
    Name,
    Pattern,
    Table,
    Text,
    any_case,
)
from saggar.pack.host_env import ENGINE_SET, NAME
from saggar.pack.params import Params
from saggar.pack.plan import Plan, PlanType, default_loop
from saggar.pack.task import Loop, Task
from saggar.pack.wiring import wired
from saggar.system.jsondata import Json

MOST_SLOTS = 64
GEOMEAN = "geomean"


class Repo(Table):
    path: Text | None = None
    """A git repository to clone, or a plain folder to copy. Give `path` or `url`."""
    url: Text | None = None
    """A repository to clone, with your own git credentials."""
    ref: Text | None = None
    """The branch, tag or commit to start from."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.path is None) == (self.url is None):
            raise ValueError(
                'needs exactly one of path and url. For this folder, write path = ".".'
            )
        return self


class Inject(Table):
    src: Text
    """A file, folder or glob inside the pack."""
    dst: InnerPath | None = None
    """Where it goes; with a last `/`, the folder that it goes in. The same path by default."""
    frozen: bool = True
    """Put back before every measurement and task. Otherwise it is copied once, at set-up."""


def _path_is_short_for_table(value: object) -> object:
    return {"src": value} if isinstance(value, str) else value


Injects = list[
    Annotated[
        Inject, BeforeValidator(_path_is_short_for_table, json_schema_input_type=str | Inject)
    ]
]


class Workspace(Table):
    dir: Text = "workspace"
    """The folder where the agent works."""
    setup_cmd: Text | None = None
    """A command that makes the workspace in place of a clone. It runs in the manifest's folder."""
    inject: Injects = []
    """Files of the pack to copy into the workspace. A plain string is a frozen `src`."""
    editable: Annotated[list[Pattern], Field(min_length=1)] | None = None
    """Patterns as in `.gitignore`. A change to any other path is undone before measuring."""
    prepare_cmd: Text | None = None
    """Installs dependencies. It runs once in each checkout, on your files without any keep."""
    guard_prepare: bool = False
    """Run `prepare_cmd` under the guard too. `init` sets it where an agent wrote what that runs."""
    copied: list[InnerPath] = Field(default=[], alias="copy")
    """Paths or globs of files that git ignores but each checkout needs, such as data."""
    guard: bool = True
    """`false` lets turns and commands write the source and the pack, and read the holdout."""


def _settable(values: dict[str, str]) -> dict[str, str]:
    for name, value in values.items():
        if not NAME.fullmatch(name) or name in ENGINE_SET or "\0" in value:
            raise ValueError(
                f"{name!r} is not a variable that a pack can set. Rename or remove it."
            )
    return values


def _is_one_word(value: str) -> str:
    if "\0" in value:
        raise ValueError("holds a NUL character. Remove it.")
    if joined := re.fullmatch(r"(--?[\w-]+) +(.+)", value):
        raise ValueError(
            f'{value!r} would reach the CLI as one word. Write "{joined[1]}", "{joined[2]}".'
        )
    return value


def _can_be_split(command: str) -> str:
    try:
        shlex.split(command)
    except ValueError as error:
        raise ValueError(f"is no whole command: {str(error).lower()}.") from None
    return command


Argument = Annotated[str, AfterValidator(_is_one_word)]


class Agent(Table):
    unsupported = frozenset({"relay"})

    backend: Annotated[Literal["local", "command", "openshell"], any_case()] = "local"
    """`local` runs an agent CLI, and `command` runs `agent_cmd`. `openshell` is not supported."""
    harness: Text = "claude"
    """Which agent CLI takes the turns, by the name of its adapter."""
    acp_cmd: Annotated[Text, AfterValidator(_can_be_split)] | None = None
    """The shell command that starts the agent of the harness `acp`, such as `gemini --acp`."""
    model: Text | None = None
    """The model. The CLI's own choice by default."""
    reasoning_effort: Effort | None = None
    """How hard the model thinks."""
    version: Text | None = None
    """The release of the CLI to install and run, or `last-green`. By default, the one on PATH."""
    fallback: list[Text] = []
    """Adapters that take the turns, in this order, while `harness` is at a limit or unreachable."""
    access: Annotated[Literal["standard", "full"], any_case()] = "standard"
    """`full` lifts each CLI's own limits on paths, commands and the network."""
    args: list[Argument] = []
    """Further flags for the CLI that `harness` names, one word an entry."""
    allowed_tools: list[Text] = []
    """The tools that this CLI may use besides reading and editing, by its own names for them."""
    repairs: Annotated[int, Field(ge=0, le=5)] = 0
    """How often a try that fails the tests, behaves otherwise or slows a case may be mended."""
    timeout: Duration = 3600.0
    """How long one turn may take."""
    idle_timeout: Duration | None = None
    """How long a turn may go without printing anything."""
    goal: Text | None = None
    """What the agent is to achieve."""
    goal_file: Text | None = None
    """A file that holds the goal."""
    method_prompt: Text | None = None
    """A file with the prompt's template, using placeholders such as `{{GOAL}}`."""
    agent_cmd: Text | None = None
    """The shell command that takes a turn under the `command` backend."""
    env: Annotated[dict[str, str], AfterValidator(_settable)] = {}
    """Values added to the agent's environment."""
    sandbox_image: Text | None = None
    """For OpenShell. The pack then runs only with `--agent` or `--agent-cmd`."""
    openshell: Json | None = None
    """The same."""
    sandbox: dict[str, Json] = {}
    """The same."""
    resources: Json | None = None
    """For Kubernetes, and so without effect."""
    mcp: list[Any] | None = None
    """For a broker, and so without effect."""
    broker: Json | None = None
    """The same."""

    @model_validator(mode="after")
    def _keys_agree(self) -> Self:
        if self.goal and self.goal_file:
            raise ValueError("has both goal and goal_file. Keep one of them.")
        if self.backend == "command" and not self.agent_cmd:
            raise ValueError('has backend = "command". Add agent_cmd, the command to run.')
        if self.agent_cmd and "backend" not in self.model_fields_set:
            raise ValueError(
                'has agent_cmd, which only the command backend runs. Add backend = "command".'
            )
        return self


class Selftest(Table):
    good_cmd: Text
    """Makes a change that the judge must prefer."""
    bad_cmd: Text
    """Makes a change that is valid, but worse."""
    runs: Annotated[int, Field(ge=1)] = 1
    """How many readings to take of each change."""


class Confirm(Table):
    runs: Annotated[int, Field(ge=1, le=100)] = 6
    """Readings of the baseline. A try and the best get at most twice as many each."""
    alpha: Annotated[float, Field(ge=0.0001, lt=1)] = 0.01
    """The greatest chance of keeping a try that is no better but won its first pair."""

    @model_validator(mode="after")
    def _can_reach_alpha(self) -> Self:
        enough = next(n for n in range(1, 100) if 1 / math.comb(2 * n, n) <= self.alpha)
        if self.runs < enough:
            raise ValueError(
                f"has too few runs: {self.runs} cannot give a sound p <= {self.alpha:g}. "
                f"Set runs to {enough} or more, or raise alpha."
            )
        return self


def _percentage(value: object) -> object:
    if not (isinstance(value, str) and re.fullmatch(r"\+?[0-9]+(\.[0-9]+)? ?%", value)):
        raise ValueError('must be a percentage in quotes, such as "5%".')
    return value


def fraction(percentage: str | None) -> float:
    return float(percentage.removesuffix("%")) / 100 if percentage else 0.0


def _names_a_file(path: str) -> str:
    if path == "." or path.endswith("/"):
        raise ValueError("names a folder. Name the file that measure_cmd writes.")
    return path


Percentage = Annotated[str, BeforeValidator(_percentage)]
MetricName = Annotated[Text, Field(max_length=200), AfterValidator(str.strip)]


class Limit(Table):
    metric: MetricName
    """A name or path, as for `[judge].metric`."""
    max: float | None = None
    """The most that it may be, in the baseline's unit."""
    min: float | None = None
    """The least that it may be."""
    within: Percentage | None = None
    """The most that it may grow over the baseline's, such as `"5%"`."""

    @model_validator(mode="after")
    def _can_be_met(self) -> Self:
        if self.max is None and self.min is None and self.within is None:
            raise ValueError('sets no limit. Add max, min or within = "5%".')
        if self.max is not None and self.min is not None and self.min > self.max:
            raise ValueError("has a min above its max, so nothing could be kept. Swap them.")
        return self

    @property
    def percent(self) -> float | None:
        return float(self.within.removesuffix("%")) if self.within else None


class Holdout(Table):
    measure_cmd: Text
    """Prints a reading on cases that the agent never sees."""
    inject: Injects = []
    """Files of the pack that are in the clean room only while that command runs."""
    share: Annotated[float, Field(ge=0, le=1)] = 0.1
    """How much of a change's gain must show there too. With 0, it need only be no worse."""


class Same(Table):
    cmd: Text | None = None
    """Must print the same and exit the same on the baseline and on a try.

    It gets `SAGGAR_SEED`, which is new for each try, to make up inputs from."""
    inject: Injects = []
    """Files of the pack that are in the clean room only while that command runs."""
    calls: bool = False
    """Record the calls into the editable Python code, vary them, and compare both sides."""
    warm: bool = False
    """Keep a gain that needs the same calls to be repeated, as a cache's does."""

    @model_validator(mode="after")
    def _compares_something(self) -> Self:
        if self.inject and not self.cmd:
            raise ValueError("has inject, which is for a cmd. Add cmd, or remove inject.")
        return self


class Review(Table):
    above: Annotated[float, Field(ge=1)] | None = None
    """Review only a change that is more than this many times better. Every keep by default."""


class Judge(Table):
    check_cmd: Text | None = None
    """Builds and tests, before `measure_cmd`. It must exit 0, and is not timed."""
    measure_cmd: Text
    """The benchmark. It prints the `metric` or, without that key, a JSON reading."""
    metric: MetricName | None = None
    """The score's name or JSON path in the output.

    saggar itself measures `wall_seconds`, `cpu_seconds`, `peak_mb` and `instructions`."""
    metric_file: Annotated[InnerPath, AfterValidator(_names_a_file)] | None = None
    """A file in the workspace that `measure_cmd` writes, to read in place of its output."""
    cases: Text | None = None
    """The reader of a suite, such as `go`. The score is then the geometric mean of its cases."""
    focus: list[Text] = []
    """The cases that make the score, where `*` stands for any text. All of them by default."""
    direction: Direction
    """Which scores are better."""
    tiebreak_direction: Direction | None = None
    """Which tiebreaks are better. `direction` by default."""
    objective: Text = "score"
    """What to call the score. If `metric` is set, that is the default."""
    skip_baseline: bool = False
    """Measure no baseline, so the first valid reading is kept."""
    timeout: Duration | None = None
    """How long one of this table's commands may take."""
    env: Declarations | None = None
    """Variables for this table's commands. Edition 2 and later."""
    selftest: Selftest | None = None
    """A good and a bad change, which `saggar check` requires the judge to tell apart."""
    confirm: Confirm | Literal[False] | None = None
    """A table puts every try to the noise gate. `false` keeps a change on one reading.

    With neither, a better try gets one fresh pair of readings, and the gate if those have moved."""
    min_gain: Percentage | None = None
    """The least gain over the best that is worth a keep, such as `"2%"`."""
    tolerance: Percentage = "5%"
    """How much worse any one case may get than the best's or the baseline's."""
    profile: Literal["py-spy", "python", "pprof", "node", "perf", "callgrind"] | None = None
    """The profiler that shows the agent where `measure_cmd` spends its time."""
    profile_cmd: Text | None = None
    """In place of `profile`: a command that prints folded stacks, or any text for the agent."""
    full_check_cmd: Text | None = None
    """Slower tests, which run only before a keep and in `verify`. It must exit 0."""
    trim: bool = True
    """Leave out of a keep the files and near misses that neither the checks nor the gain need."""
    clean_room: bool = False
    """Measure each commit in a checkout of the judge's own, where no agent works."""
    cache: list[Pattern] = []
    """What stays in the clean room from one try to the next, such as a build folder."""
    parallel: Annotated[int, Field(ge=1, le=MOST_SLOTS)] = 1
    """How many tries may be measured at once. Leave it at 1 for a timing."""
    holdout: Holdout | None = None
    """A second measurement, in which a change's gain must show if it is to be kept."""
    same: Same | None = None
    """Ways to show that a change leaves the program's behaviour as it was."""
    review: Review | None = None
    """Have a fresh agent turn read a change before it is kept, and perhaps veto it."""
    limit: list[Limit] = []
    """Bounds on metrics. A try that breaks one is discarded, whatever its score."""
    publish: list[Text] = []
    """Files of `[workspace].inject` that a pull request may quote: text, up to 20 kB in all."""

    @model_validator(mode="before")
    @classmethod
    def _named_for_its_metric(cls, keys: object) -> object:
        given = keys if isinstance(keys, dict) else {}
        metric = given.get("metric") or (GEOMEAN if given.get("cases") else None)
        is_name = isinstance(metric, str) and metric.strip() and metric.isprintable()
        return {"objective": metric} | keys if is_name and isinstance(keys, dict) else keys

    @model_validator(mode="after")
    def _limits_have_a_baseline(self) -> Self:
        if self.skip_baseline and any(each.within for each in self.limit):
            raise ValueError(
                "has skip_baseline, and a limit whose within needs a baseline. "
                "Give that limit a max instead, or remove skip_baseline."
            )
        return self

    @model_validator(mode="after")
    def _cases_make_sense(self) -> Self:
        if self.focus and not self.cases:
            raise ValueError("has focus, which chooses among cases. Add cases, or remove focus.")
        if self.metric and self.cases not in (None, "lines"):
            raise ValueError(
                'has both metric and cases, which go together only with cases = "lines". '
                "Remove metric, since the harness names its own cases."
            )
        return self

    @model_validator(mode="after")
    def _one_profiler(self) -> Self:
        if self.profile and self.profile_cmd:
            raise ValueError("has both profile and profile_cmd. Keep one of them.")
        return self

    def in_focus(self, case: str, *patterns: str) -> bool:
        """By these patterns, or else its own. A bracket is itself, as in `test_sort[100]`."""
        wanted = patterns or self.focus or ["*"]
        return any(fnmatch.fnmatchcase(case, each.replace("[", "[[]")) for each in wanted)

    @property
    def prints_its_score(self) -> bool:
        """In a JSON reading."""
        return not (self.metric or self.cases)

    @property
    def has_metrics(self) -> bool:
        return bool(self.check_cmd or self.metric or self.cases or self.metric_file or self.limit)

    @property
    def commands(self) -> list[str]:
        """Those that judge a candidate, less the hidden ones."""
        found = (self.check_cmd, self.measure_cmd, self.full_check_cmd, self.profile_cmd)
        return [each for each in found if each]

    @property
    def hidden_commands(self) -> list[str]:
        """Those whose files the agent never sees."""
        found = (self.holdout and self.holdout.measure_cmd, self.same and self.same.cmd)
        return [each for each in found if each]

    @property
    def records_calls(self) -> bool:
        return bool(self.same and self.same.calls)

    @property
    def has_room(self) -> bool:
        """Whatever is hidden from the agent brings a clean room with it."""
        return self.clean_room or bool(self.hidden_commands) or self.records_calls


class World(Table):
    apply_cmd: Text | None = None
    """Brings a try into effect outside the workspace. A failure discards it."""
    snapshot_cmd: Text | None = None
    """Prints a token for the present state, at the baseline and at each keep."""
    restore_cmd: Text | None = None
    """Returns to the state in `CRUCIBLE_TOKEN`, at each discard and on recovery."""
    timeout: Duration | None = None
    """How long one hook may take."""
    env: Declarations | None = None
    """Variables for the hooks. Edition 2 and later."""

    @model_validator(mode="after")
    def _hooks_pair(self) -> Self:
        if (self.snapshot_cmd is None) != (self.restore_cmd is None):
            raise ValueError("has only one of snapshot_cmd and restore_cmd. Give both, or neither.")
        return self

    @property
    def commands(self) -> list[str]:
        return [hook for hook in (self.apply_cmd, self.snapshot_cmd, self.restore_cmd) if hook]


class Workflow(Table):
    type: PlanType = "autoresearch"
    """`autoresearch` is the graph of one try; `playbook` and `custom` run once."""
    result: Text | None = None
    """The task whose output is the result. In a loop, its `decide`."""
    env: Declarations | None = None
    """Variables for command and evaluate tasks. Edition 2 and later."""
    file: Text | None = None
    """A Starlark file that makes the tasks."""
    task: list[Task] = []
    """The tasks, in place of `file`."""
    loop: list[Loop] = []
    """Tasks that run again for as long as a field of their output asks for it."""
    servers: list[Any] | Json | None = None
    """For a broker, and so without effect."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.file and (self.task or self.loop):
            raise ValueError("has both file and inline tasks. Keep one of them.")
        return self

    def plan(self, edition: Edition, params: Params) -> Plan:
        tasks = self.task or (default_loop() if self.type == "autoresearch" else ())
        decides = [task.name for task in tasks if task.op == "decide"]
        result = self.result or (decides[0] if len(decides) == 1 else None)
        return Plan(edition, self.type, wired(tasks), result, None, tuple(self.loop), params)


class Sandbox(Table):
    network: bool = False
    """Let host commands use the network."""
    read: list[Text] = []
    """Further paths that may be read."""
    write: list[Text] = []
    """Further paths that may be written."""
    agent: bool = False
    """Confine the agent's turns too."""


class Search(Table):
    parallel: Annotated[int, Field(ge=1, le=MOST_SLOTS)] = 1
    """How many tries are in flight at once, each in a checkout of its own."""
    strategy: Text = "greedy"
    """How a try's parent is chosen: `greedy`, `best-first`, or another package's."""
    tries: Annotated[int, Field(ge=1)] = 20
    """Under `best-first`, how many tries start from one parent before the next gets its turn."""
    agents: list[Text] = []
    """Agent CLIs to share out among the parallel tries, in place of `[agent].harness`."""
    wide: Annotated[int, Field(ge=0, le=64)] = 0
    """How many tries to make at once, before the loop."""
    approaches: list[Text] = []
    """One for each of those tries, added to its prompt. Parallel tries get them in turn."""
    policy: Annotated[Literal["top-k"], any_case()] = "top-k"
    """How those tries are chosen among."""
    policy_k: Annotated[int, Field(ge=1)] = 1
    """Of this many top tries, the first may be kept and the rest are shown in prompts."""

    @model_validator(mode="after")
    def _enough_approaches(self) -> Self:
        if len(self.approaches) < self.wide:
            raise ValueError(f"has wide = {self.wide}. List at least that many approaches.")
        return self


class Composite(Table):
    name: Text
    """What to call it."""


class Component(Table):
    domain: Name
    """The pack in `../DOMAIN/`, of which only `[repo]` and `[workspace]` are used."""
    workspace_dir: Name | None = None
    """Its folder in the workspace. The domain's name by default."""


class Secret(Table):
    name: Text
    """What a secret store calls it."""
    kind: Text | None = None
    """What it is for."""
    env: Annotated[str, Field(pattern=f"^{NAME.pattern}$")] | None = None
    """Its variable. If that is set, host commands get it, and its value is masked."""
    path: Text | None = None
    """The file where a secret store would put it."""

    @model_validator(mode="after")
    def _one_place(self) -> Self:
        if (self.env is None) == (self.path is None):
            raise ValueError("needs exactly one of env and path.")
        return self


class Manifest(Table):
    unsupported = frozenset({"build", "measure", "broker", "relay", "preflight"})

    edition: int = 1
    """The set of rules that the pack runs under. It decides what its commands receive."""
    repo: Repo | None = None
    """The code to work on. A playbook, or a pack with `setup_cmd`, needs none."""
    composite: Composite | None = None
    """Makes the pack work on several repositories, in place of `[repo]`."""
    component: list[Component] = []
    """The repositories of a composite. There must be two or more."""
    workspace: Workspace = Field(default_factory=Workspace)
    """The copy of the code where the work is done."""
    agent: Agent = Field(default_factory=Agent)
    """Who proposes changes."""
    judge: Judge | None = None
    """How a change is measured. With neither this nor `[workflow]`, every turn is kept."""
    world: World = Field(default_factory=World)
    """Hooks for state outside the workspace."""
    workflow: Workflow = Field(default_factory=Workflow)
    """The graph of tasks. By default: propose, apply, measure, decide."""
    search: Search = Field(default_factory=Search)
    """Tries in parallel, the strategy, and a wide round before the loop."""
    sandbox: Sandbox | None = None
    """Runs host commands under bubblewrap. Edition 2 and later."""
    secret: list[Secret] = []
    """Secrets that the pack uses. saggar has no store, so they come from its own environment."""
    variant: dict[str, Json] = {}
    """`[variant.NAME.TABLE]` replaces that whole table under `--variant NAME`."""
    deploy: Json | None = None
    """For Kubernetes, and so without effect."""
    mcp: Json = {}
    """For a broker, and so without effect."""
    capabilities: Json | None = None
    """The same."""
    outputs: Json = {}
    """The same."""
    publish: Json | None = None
    """The same."""

    @property
    def is_task_lane(self) -> bool:
        return self.judge is None and "workflow" not in self.model_fields_set
