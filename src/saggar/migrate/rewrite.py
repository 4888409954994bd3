"""Editing a manifest, with its comments, layout and encoding kept."""

import codecs
from collections.abc import Mapping
from typing import Any

import tomlkit

from saggar.system.text import decode_document, one_line

Declarations = Mapping[str, Mapping[str, str]]
"""For each table, each variable and the reason for it."""

_ENCODINGS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}


def rewritten(original: bytes, edition: int, declarations: Declarations) -> bytes:
    document = tomlkit.parse(decode_document(original))
    document["edition"] = edition
    for table, variables in declarations.items():
        if variables:
            lines = (f'  "{name}?",  # {one_line(why, 200)}\n' for name, why in variables.items())
            _add_env(document[table], tomlkit.array(f"[\n{''.join(lines)}]"))
    bom = next((bom for bom in _ENCODINGS if original.startswith(bom)), b"")
    encoding = _ENCODINGS.get(bom, "utf-8")
    newline = "\r\n" if "\r\n" in original[len(bom) :].decode(encoding) else "\n"
    return bom + tomlkit.dumps(document).replace("\n", newline).encode(encoding)


def _add_env(table: Any, declarations: tomlkit.items.Array) -> None:
    """Above the comments that end the table, since those introduce the next one."""
    body = table.value.body if isinstance(table, tomlkit.items.Table) else []
    trailing = []
    while body and body[-1][0] is None:
        trailing.append(body.pop())
    table["env"] = declarations
    body += reversed(trailing)
