"""How hints and specification files write each operation."""

from forge25519.gen.dsl.graph import Op

NOTATION = {
    Op.ADD: "{0} + {1}",
    Op.SUB: "{0} - {1}",
    Op.MUL: "{0} * {1}",
    Op.INVERT: "inv({0})",
    Op.SELECT: "ite({0}, {1}, {2})",
    Op.AND: "{0} & {value:#x}",
    Op.OR: "{0} | {value:#x}",
    Op.TO_FIELD: "{0}",
    Op.BIT: "{0}[{value}]",
    Op.ROUND_BIT: "{0}[{scale}{1}{value:+}]",
    Op.LOOKUP: "lookup([{bits}], [{table}])",
    Op.XOR: "{0} ^ {1}",
    Op.BOTH: "both({0}, {1})",
    Op.IS_ZERO: "is_zero({0})",
    Op.IS_ODD: "is_odd({0})",
    Op.PACK: "{0}",
}


def written(op: Op, *operands: str) -> str:
    """An operation on the values with these names."""
    return NOTATION[op].format(*operands)
