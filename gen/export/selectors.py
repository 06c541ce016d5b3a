"""Edits AWS-LC's selector functions so that they reach the IFMA variants, and takes the edits out again."""

import re
from collections.abc import Sequence
from dataclasses import replace

from forge25519.gen.emit import render
from forge25519.gen.export.trees import Declaration, Tree
from forge25519.verify.errors import InputError

BEGIN, END = "// forge25519: begin", "// forge25519: end"
_EDIT = re.compile(rf"(?ms)^{BEGIN}\r?\n.*?^{END}\r?\n")
_CHOICE = re.compile(
    r"(?m)^[ \t]*if \(use_s2n_bignum_alt\(\)\) \{ (?:return )?(?P<name>\w+)_alt\((?P<arguments>[\w, ]*)\);"
)
_DETECTOR = "CRYPTO_is_AVX512IFMA_capable"
_INCLUDE = re.compile(r'(?m)^#include "[^"]*s2n-bignum\.h"\r?\n')


def without_edits(text: str) -> str:
    return _EDIT.sub("", text)


def selected(tree: Tree) -> set[str]:
    """The functions that have a selector. Raises InputError if the header is not laid out as we expect."""
    if tree.project.selectors is None or tree.project.detectors is None:
        return set()
    text = tree.read(tree.project.selectors)
    names = {match["name"] for match in _CHOICE.finditer(text)}
    if not _INCLUDE.search(text) or "curve25519_x25519_byte" not in names:
        raise InputError(
            f"{tree.root / tree.project.selectors} does not select X25519 by use_s2n_bignum_alt() as we "
            f"expect; use a recent {tree.project.name}"
        )
    if _DETECTOR not in tree.read(tree.project.detectors):
        raise InputError(
            f"{tree.root / tree.project.detectors} has no {_DETECTOR}; use a recent {tree.project.name}"
        )
    return names


def ifma_declaration(declaration: Declaration) -> Declaration:
    return replace(declaration, name=f"{declaration.name}_ifma")


def with_edits(text: str, declarations: Sequence[Declaration]) -> str:
    """The header with each of these functions' selectors trying its IFMA variant first."""
    text, by_name = without_edits(text), {each.name: each for each in declarations}
    line_end = "\r\n" if "\r\n" in text else "\n"

    def edit(template: str, **values: object) -> str:
        return f"{BEGIN}\n{render(template, **values)}{END}\n".replace("\n", line_end)

    def with_call(match: re.Match[str]) -> str:
        if (declaration := by_name.get(match["name"])) is None:
            return match[0]
        variant = ifma_declaration(declaration)
        return edit("export/call.h.j2", function=variant, arguments=match["arguments"]) + match[0]

    if not declarations:
        return text
    declared = edit("export/declarations.h.j2", functions=list(map(ifma_declaration, declarations)))
    return _INCLUDE.sub(lambda match: match[0] + declared, _CHOICE.sub(with_call, text), count=1)
