"""The variables that Python code takes from its environment, and what else it runs."""

import ast
import re
import shlex
import warnings
from collections.abc import Iterator

from saggar.pack.scan.findings import Embeds, Finding, Opaque, Reads, Runs

_LOOKUPS = re.compile(r"os\.getenv|os\.environ\.(get|pop|setdefault)")
_SPAWNS = re.compile(r"os\.(system|popen)|subprocess\.(run|Popen|call|check_\w+|get\w+)")


def findings(code: str) -> Iterator[Finding]:
    try:
        with warnings.catch_warnings(action="ignore"):
            nodes = list(ast.walk(ast.parse(code)))
    except (SyntaxError, ValueError, RecursionError):
        yield Opaque("Python that does not parse", 1)
        return
    aliases: dict[str, str] = {}
    for node in nodes:
        yield from _imports(node, aliases)
    understood: set[ast.AST] = set()
    for node in nodes:
        if lookup := _lookup(node, aliases):
            key, environment = lookup
            understood.update(ast.walk(environment))
            if isinstance(key, ast.Constant) and isinstance(key.value, str):
                if not isinstance(getattr(node, "ctx", None), ast.Store):
                    yield Reads(key.value, key.lineno)
            else:
                yield Opaque("a variable whose name is computed", key.lineno)
        elif (
            isinstance(node, ast.Call)
            and node.args
            and _SPAWNS.fullmatch(_name(node.func, aliases))
        ):
            yield _spawned(node.args[0])
        elif node not in understood and _name(node, aliases) == "os.environ":
            yield Opaque("a use of the whole of os.environ", getattr(node, "lineno", 1))


def _imports(node: ast.AST, aliases: dict[str, str]) -> Iterator[Finding]:
    if isinstance(node, ast.Import | ast.ImportFrom):
        package = f"{node.module}." if isinstance(node, ast.ImportFrom) and node.module else ""
        for alias in node.names:
            aliases[alias.asname or alias.name] = package + alias.name
            for module in filter(None, (package.rstrip("."), package + alias.name)):
                for suffix in (".py", "/__init__.py"):
                    yield Runs(module.replace(".", "/") + suffix, node.lineno, "imports", "python")


def _lookup(node: ast.AST, aliases: dict[str, str]) -> tuple[ast.expr, ast.expr] | None:
    """The key, and the expression that it is looked up in."""
    match node:
        case ast.Subscript(value=where, slice=key) | ast.Compare(left=key, comparators=[where]):
            return (key, where) if _name(where, aliases) == "os.environ" else None
        case ast.Call(func=where, args=[key, *_]) if _LOOKUPS.fullmatch(_name(where, aliases)):
            return key, where
    return None


def _name(node: ast.AST, aliases: dict[str, str]) -> str:
    if isinstance(node, ast.Attribute):
        return f"{_name(node.value, aliases)}.{node.attr}"
    return aliases.get(node.id, node.id) if isinstance(node, ast.Name) else ""


def _spawned(command: ast.expr) -> Finding:
    match command:
        case ast.Constant(value=str(code)):
            return Embeds(code, command.lineno, "shell")
        case ast.List(elts=parts) | ast.Tuple(elts=parts):
            words = [_word(part) for part in parts]
            if parts and words[0] != "?":
                return Embeds(shlex.join(words), command.lineno, "shell")
    return Opaque("a command that is computed", command.lineno)


def _word(part: ast.expr) -> str:
    if isinstance(part, ast.Constant):
        return str(part.value)
    return "python" if ast.unparse(part) == "sys.executable" else "?"
