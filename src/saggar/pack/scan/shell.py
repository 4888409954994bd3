"""The variables that shell code takes from its environment, and what else it runs."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from saggar.pack.scan.findings import Embeds, Finding, Opaque, Reads, Runs
from saggar.system.text import decode

_SHELLS_OWN = re.compile(
    r"\d+|_|BASH\w*|EPOCH\w+|FUNCNAME|IFS|LINENO|OLDPWD|OPT(ARG|IND)|PIPESTATUS|PPID|PWD|RANDOM"
    r"|REPLY|SECONDS|SHLVL|E?UID|OSTYPE"
)
_WRAPPERS = {"env", "exec", "time", "timeout", "nice", "nohup", "command", "stdbuf", "taskset"}
_OWN_FOLDER = re.compile(r'^"?\$(\(.*dirname.*\)|\{0%/\*\}|\{?\w*(DIR|HERE|ROOT|PWD)\}?)"?/', re.I)


def language_of(program: str) -> str | None:
    name = program.rpartition("/")[2]
    if re.fullmatch(r"(ba|da|k|z)?sh", name):
        return "shell"
    return "python" if re.fullmatch(r"python[\d.]*", name) else None


@dataclass
class ShellScan:
    """Findings come in the order of running, so a sourced file can share `assigned`."""

    assigned: set[str]
    exported: set[str] = field(default_factory=set)
    _perhaps_assigned: set[str] = field(default_factory=set)
    _functions: dict[str, Node] = field(default_factory=dict)

    def findings(self, code: str) -> Iterator[Finding]:
        root = Parser(Language(tree_sitter_bash.language())).parse(code.encode()).root_node
        if root.has_error:
            yield Opaque("shell that does not parse in full", 1)
        yield from self._visit(root)
        # A function usually runs after the script has set the variables that it uses.
        for body in list(self._functions.values()):
            yield from self._visit(body)

    def _visit(self, node: Node) -> Iterator[Finding]:
        match node.type:
            case "function_definition":
                self._functions[_text(node.child_by_field_name("name"))] = node.children[-1]
            case "variable_assignment" | "for_statement":
                yield from self._assignment(node)
            case "declaration_command" | "unset_command":
                yield from self._declaration(node)
            case "command":
                yield from self._command(node)
            case "variable_name":
                yield from self._read(_text(node), node)
            case _:
                if node.type == "expansion" and _text(node).startswith("${!"):
                    yield Opaque(f"the indirect {_text(node)}", _line(node))
                for child in node.named_children:
                    yield from self._visit(child)

    def _read(self, name: str, node: Node) -> Iterator[Finding]:
        has_default = node.parent and re.match(r"\$\{\w+:?[-=+?]", _text(node.parent))
        is_local = name in self.assigned or (name in self._perhaps_assigned and not has_default)
        if not (is_local or _SHELLS_OWN.fullmatch(name)):
            yield Reads(name, _line(node))

    def _assignment(self, node: Node, *, lasting: bool = True) -> Iterator[Finding]:
        target, *rest = node.named_children
        if node.type == "for_statement":
            self.assigned.add(_text(target))
        for child in rest:
            yield from self._visit(child)
        if lasting:
            names = self._perhaps_assigned if _is_conditional(node) else self.assigned
            names.add(_text(target).partition("[")[0])

    def _declaration(self, node: Node) -> Iterator[Finding]:
        is_export = _text(node).startswith("export")
        for child in node.named_children:
            name = _text(child).partition("=")[0]
            if child.type == "variable_name" and not is_export:
                self.assigned.add(name)
            else:
                yield from self._visit(child)
            if is_export and name in self.assigned | self._perhaps_assigned:
                self.exported.add(name)

    def _command(self, node: Node) -> Iterator[Finding]:
        provided = set(self.exported)
        for child in node.named_children:
            if child.type == "variable_assignment":
                provided.add(_text(child).partition("=")[0])
                yield from self._assignment(child, lasting=False)
            else:
                yield from self._visit(child)
        parts = [node.child_by_field_name("name"), *node.children_by_field_name("argument")]
        words = [_word(part) for part in parts if part]
        while words and words[0] in _WRAPPERS:
            words.pop(0)
            while words and re.match(r"-|\d|\w+=", words[0]):
                provided.add(words.pop(0).partition("=")[0])
        if words and words[0] not in self._functions:
            yield from self._program(words, node, frozenset(provided))

    def _program(self, words: list[str], node: Node, provided: frozenset[str]) -> Iterator[Finding]:
        program, *arguments = words
        operands = [word for word in arguments if not word.startswith("-")]
        if program in ("read", "getopts", "mapfile"):
            self.assigned.update(operands)
        elif program == "printenv" and operands:
            yield from self._read(operands[0], node)
        elif program == "trap" and operands:
            yield Embeds(operands[0], _line(node), "shell", frozenset(self.assigned))
        elif program.endswith("awk"):
            for name in re.findall(r'ENVIRON\["(\w+)"\]', " ".join(arguments)):
                yield from self._read(name, node)
        elif program in (".", "source") and operands:
            yield Runs(operands[0], _line(node), "sources", "shell")
        elif language := language_of(program):
            yield _interpreted(language, arguments, node, provided)
        else:
            yield Runs(program, _line(node), "executes", provided=provided)


def _interpreted(
    language: str, arguments: list[str], node: Node, provided: frozenset[str]
) -> Finding:
    line, flag = _line(node), ""
    for word in arguments:
        if word.startswith("-") or flag.endswith("o"):
            flag = word
        elif re.fullmatch(r"-\w*c", flag):
            return Embeds(word, line, language, provided)
        else:
            path = word.replace(".", "/") + ".py" if flag == "-m" and language == "python" else word
            return Runs(path, line, "executes", language, provided)
    for sibling in node.parent.named_children if node.parent else ():
        for part in sibling.named_children:
            if part.type == "heredoc_body":
                return Embeds(_text(part), _line(part), language, provided)
    return Opaque(f"{language} read from stdin", line)


def _is_conditional(node: Node) -> bool:
    parent = node.parent
    branches = ("if_statement", "case_item", "list", "do_group", "subshell", "pipeline")
    return parent is not None and (parent.type in branches or _is_conditional(parent))


def _word(node: Node) -> str:
    """Without quotes. A path from the script's own folder becomes a relative one."""
    text = _text(node)
    if own := _OWN_FOLDER.match(text):
        return "./" + text[own.end() :].replace('"', "")
    try:
        return " ".join(shlex.split(text))
    except ValueError:
        return text


def _text(node: Node | None) -> str:
    return decode((node and node.text) or b"")


def _line(node: Node) -> int:
    return node.start_point[0] + 1
