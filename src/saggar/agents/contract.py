"""What a CLI's help must list: derived from an adapter, or read from a YAML file."""

import itertools
import re
import shlex
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import yaml
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from saggar.agents.adapter import Adapter, Request, Subcommand, Unlisted
from saggar.system.errors import Refused
from saggar.system.jsondata import canonical, digest
from saggar.system.text import decode_document, suggestion

_SIZE_LIMIT = 1 << 20
_Word = Annotated[str, Field(pattern=r"^[^\x00-\x20]([^\x00\n]*[^\x00-\x20])?$")]


class _Model(BaseModel):
    model_config = ConfigDict(frozen=True, strict=True)


class Install(_Model):
    method: Literal["npm", "pip", "manual"] = "manual"
    spec: Annotated[str, Field(pattern=r"^([@\w].*)?$")] = ""

    @property
    def package(self) -> str:
        found = re.match(r"@?[\w./-]+(\[[\w,-]+\])?", self.spec)
        return found[0] if found else ""


class Contract(_Model):
    adapter: Annotated[str, Field(pattern=r"^[A-Za-z0-9][\w.-]{0,63}$")]
    binary: _Word
    install: Install = Install()
    help_command: list[_Word] = []
    required_flags: list[_Word] = []
    required_subcommands: list[_Word] = []

    @model_validator(mode="after")
    def _can_be_probed(self) -> Self:
        program, *arguments = self.help_command or [self.binary, "--help"]
        if Path(program).name != Path(self.binary).name or not arguments:
            raise ValueError(f"help_command must be whole, as in [{self.binary}, --help]")
        if bad := [flag for flag in self.required_flags if not re.fullmatch(r"-[^\s=]+", flag)]:
            raise ValueError(f"required_flags has {bad[0]!r}. Give a flag alone, as in --model")
        return self

    @property
    def help_arguments(self) -> list[str]:
        return self.help_command[1:] if self.help_command else ["--help"]

    @property
    def digest(self) -> str:
        return digest(canonical(self.model_dump()))

    def as_yaml(self) -> str:
        return yaml.safe_dump(self.model_dump(), sort_keys=False, default_flow_style=None)


def derive(adapter: Adapter) -> Contract:
    """From every command line that the adapter can build."""
    lines = [adapter.launch(request).args for request in _every_request(adapter)]
    words = [word for line in lines for word in line if not isinstance(word, Unlisted)]
    leading = itertools.takewhile(lambda word: isinstance(word, Subcommand), lines[0])
    suffix = "@latest" if adapter.install_method == "npm" else ""
    return Contract(
        adapter=adapter.name,
        binary=adapter.binary,
        install=Install(method=adapter.install_method, spec=adapter.package + suffix),
        help_command=[adapter.binary, *map(str, leading), "--help"],
        required_flags=sorted({w.partition("=")[0] for w in words if re.match(r"--?\w", w)}),
        required_subcommands=sorted({str(w) for w in words if isinstance(w, Subcommand)}),
    )


def _every_request(adapter: Adapter) -> Iterator[Request]:
    conversations = (None, "ID") if adapter.conversations else (None,)
    for model, effort, conversation, confined, max_cost in itertools.product(
        (None, "MODEL"), (None, *adapter.efforts), conversations, (False, True), (None, 1.0)
    ):
        yield Request(
            prompt="PROMPT",
            folder=Path("FOLDER"),
            notes=Path("NOTES"),
            model=model,
            effort=effort,
            conversation=conversation,
            confined=confined,
            max_cost=max_cost,
        )


def read_contracts(folder: Path, note: Callable[[str], None]) -> dict[str, Contract]:
    paths = sorted(p for p in folder.glob("[!.]*") if p.suffix.lower() in (".yaml", ".yml"))
    if not paths:
        raise Refused(
            f"{folder} holds no .yaml contract. `saggar adapters contract codex` prints a sample."
        )
    contracts: dict[str, Contract] = {}
    for path in paths:
        contract = _read(path, note)
        if contract.adapter in contracts:
            raise Refused(f"{path}: adapter {contract.adapter!r} has two contracts. Remove one.")
        contracts[contract.adapter] = contract
    return contracts


def _read(path: Path, note: Callable[[str], None]) -> Contract:
    try:
        if path.stat().st_size > _SIZE_LIMIT:
            raise ValueError("it is larger than 1 MiB")
        data = yaml.safe_load(decode_document(path.read_bytes()))
    except (yaml.YAMLError, ValueError, RecursionError, OSError) as error:
        raise Refused(f"{path} cannot be read as YAML: {error}") from None
    if not isinstance(data, dict):
        raise Refused(f"{path} must be a mapping with adapter, binary and required_flags.")
    if ignored := [str(key) for key in data if key not in Contract.model_fields]:
        hints = "".join(suggestion(key, Contract.model_fields.keys() - data) for key in ignored)
        note(f"{path}: ignoring {', '.join(ignored)}.{hints}")
    data = {key: value for key, value in data.items() if value is not None}
    if isinstance(data.get("install"), dict):
        data["install"] = _install(data["install"], path, note)
    try:
        if isinstance(data.get("help_command"), str):
            data["help_command"] = shlex.split(data["help_command"])
        return Contract.model_validate(data)
    except ValidationError as invalid:
        faults = (
            f"{'.'.join(map(str, e['loc']))}: {e['msg']}.".removeprefix(": Value error, ")
            for e in invalid.errors()
        )
        raise Refused("\n".join(f"{path}: {fault}" for fault in faults)) from None
    except ValueError as error:
        raise Refused(f"{path}: help_command: {error}.") from None


def _install(table: dict[str, Any], path: Path, note: Callable[[str], None]) -> dict[str, Any]:
    method = str(table.get("method", "manual")).lower()
    if method in ("npm", "pip") and table.get("spec"):
        return {"method": method, "spec": table["spec"]}
    if method != "manual":
        note(
            f"{path}: ignoring the install method {method!r}. saggar needs npm or pip, and a spec."
        )
    return {}
