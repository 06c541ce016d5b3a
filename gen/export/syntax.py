"""Respells x86 instructions: in the Intel syntax that s2n-bignum's attrofy.sed can read, and in AT&T's."""

import re

_GENERAL = {
    "qword": r"r(?:[a-d]x|[sd]i|[sb]p|\d+)",
    "dword": r"e(?:[a-d]x|[sd]i|[sb]p)|r\d+d",
    "word": r"[a-d]x|[sd]i|[sb]p|r\d+w",
    "byte": r"[a-d]l|[sd]il|[sb]pl|r\d+b",
}
_VECTOR = {f"{kind}mmword": rf"{kind}mm\d+" for kind in "xyz"}
_SUFFIXES = {"byte": "b", "word": "w", "dword": "l", "qword": "q"}
_REGISTER = re.compile(rf"\b(?:{'|'.join((_GENERAL | _VECTOR).values())}|rip|k[0-7])\b")
_SIZE = re.compile(r"\b(\w+) ptr")
# These carry a size in s2n-bignum's AT&T files even where a register implies it.
_SIZED = re.compile(
    r"ad[cd]|ad[co]x|and|bs[fr]|bswap|bt|cmov(?:ae|b|n?[cez])|cmp|dec|i?mul|inc|lea|mov|mulx|neg|not|x?or"
    r"|pop|push|sar|sbb|sh[lr]d?|sub|test"
)
_INSTRUCTION = re.compile(r"(?P<indent> +)(?P<mnemonic>[a-z]\w*) +(?P<operands>[^/]*?)(?P<comment> *//.*)?")
_ADDRESS = re.compile(r"(?P<before>-?\w*)\[(?P<base>\w+)(?P<terms>[^]]*)\]")
_INDEX = re.compile(rf"\+(?:(?P<scale>\d)\*)?(?P<index>{_GENERAL['qword']})\b")


def columns(instruction: str) -> str:
    """The mnemonic, then at least two spaces."""
    mnemonic, _, operands = instruction.partition(" ")
    return f"{mnemonic:6}  {operands}".rstrip()


def intel(instruction: str) -> str:
    """The same instruction with no size that a register implies, and addresses that attrofy.sed knows."""
    mnemonic, _, operands = instruction.partition(" ")
    if (size := _SIZE.search(operands)) and (register := (_GENERAL | _VECTOR).get(size[1])):
        is_implied = re.search(rf"(?:^|, )(?:{register})\b", operands)
        operands = operands.replace(f"{size[0]} ", "") if is_implied else operands
    return columns(f"{mnemonic} {_ADDRESS.sub(_intel_address, operands)}")


def att(source: str) -> str:
    """A file of ours in AT&T syntax, spaced as attrofy.sed would space it."""
    return "\n".join(map(_att_line, source.split("\n")))


def _parts(address: re.Match[str]) -> tuple[str, str, str]:
    """The displacement, the index and its scale; each may be empty, as a scale of 1 is."""
    index = _INDEX.search(address["terms"])
    displacement = (address["before"] + _INDEX.sub("", address["terms"])).removeprefix("+")
    return (
        (displacement, index["index"], (index["scale"] or "").strip("1")) if index else (displacement, "", "")
    )


def _intel_address(address: re.Match[str]) -> str:
    displacement, index, scale = _parts(address)
    return f"{displacement}[{address['base']}+{scale}{'*' * bool(scale)}{index}]" if index else address[0]


def _att_address(address: re.Match[str]) -> str:
    displacement, index, scale = _parts(address)
    return f"{displacement}({','.join(filter(None, [address['base'], index, scale]))})"


def _att_line(line: str) -> str:
    if line.lstrip().startswith((".cfi_", "CFI_")):
        return _REGISTER.sub(r"%\g<0>", line)
    if line.lstrip().startswith(".intel_syntax"):
        return ""
    if not (match := _INSTRUCTION.fullmatch(line)) or match["mnemonic"].startswith("j"):
        return line.replace("_internal_s2n_bignum_x86.h", "_internal_s2n_bignum_x86_att.h")
    operands, comment = match["operands"].split(", "), match["comment"] or ""
    if len(operands) > 1 and comment:
        comment = f" {comment.lstrip()}"
    mnemonic = _sized(match["mnemonic"], operands)
    gap = " " * max(1, match.start("operands") - match.start("mnemonic") - len(mnemonic))
    return f"{match['indent']}{mnemonic}{gap}{', '.join(map(_att_operand, reversed(operands)))}{comment}"


def _suffix(operand: str) -> str:
    """The letter for a general register or a memory operand with a size; else nothing."""
    stated = [size[1] for size in [_SIZE.match(operand)] if size]
    sizes = stated or [size for size, names in _GENERAL.items() if re.fullmatch(names, operand)]
    return "".join(_SUFFIXES.get(size, "") for size in sizes)


def _sized(mnemonic: str, operands: list[str]) -> str:
    if mnemonic in ("movzx", "movsx", "movsxd"):
        return mnemonic[:4] + _suffix(operands[1]) + _suffix(operands[0])
    is_sized = _SIZED.fullmatch(mnemonic) or not any(map(_REGISTER.match, operands))
    return mnemonic + next(filter(None, map(_suffix, operands)), "") if is_sized else mnemonic


def _att_operand(operand: str) -> str:
    if re.fullmatch(r"-?\d\w*", operand):
        return f"${operand}"
    return _REGISTER.sub(r"%\g<0>", _ADDRESS.sub(_att_address, _SIZE.sub("", operand)))
