"""RFC 7748's ladder on NEON in radix 2^25.5, two values at a time, with hints. It owes nothing to gen/.

Its state lies in each kind of lane that hints can name. It stops short of the division, so the furthest
that its proof can get is the last segment.
"""

import json
from typing import NamedTuple

SHIFTS = [-(-51 * at // 2) for at in range(10)]
WIDTHS = [26, 25] * 5
CARRIED = [2**width + 2**18 for width in WIDTHS]
TWICE_P = [2 * (2**width - (1 if at else 19)) for at, width in enumerate(WIDTHS)]
MASKS = {26: "v30", 25: "v31"}
KEY_BYTES, FRAME = 32, 2048


class Pair(NamedTuple):
    """Ten 8-byte stack slots from `offset` on, each with one limb of two values."""

    offset: int
    names: tuple[str, str]
    limits: list[int]


class NeonLadder:
    def __init__(self):
        self.lines, self.values, self.cuts, self.offset = [], [], [], KEY_BYTES
        self.emit(f"sub sp, sp, #{FRAME}", "ldp x4, x5, [x1]", "and x4, x4, #-8", "stp x4, x5, [sp]")
        self.emit("ldp x4, x5, [x1, #16]", "orr x5, x5, #1 << 62", "stp x4, x5, [sp, #16]")
        self.emit("movi v29.2s, #19", "movi v31.2d, #0xffffffff", "ushr v30.2d, v31.2d, #6")
        self.emit("ushr v31.2d, v31.2d, #7", "ldp x9, x10, [x2]", "ldp x11, x12, [x2, #16]")
        self.unpack()
        self.constants("one", 1)
        self.constants("zero", 0)
        x = self.pack(("one", "u"), CARRIED, lambda at: [f"mov x9, #{int(not at)}", *self.u_into_x9(at)])
        self.emit(*(f"movi d{16 + at}, #0" for at in range(10)), "mov w9, #1", "mov v16.s[1], w9")

        self.emit("mov x1, #254", "mov x2, #0")
        self.cut(254, x)
        self.emit("1: lsr x9, x1, #6", "ldr x9, [sp, x9, lsl #3]", "lsr x9, x9, x1", "and x9, x9, #1")
        self.emit("cmp x9, x2", "mov x2, x9", "csetm x9, ne")
        self.bits = [{"name": "flip", "word": f"{len(self.lines) - 1}:x9"}]
        self.emit("dup v28.2d, x9")
        self.round(x)
        self.emit("subs x1, x1, #1", "b.pl 1b")

        self.cut(-1, x)
        self.emit("stp q16, q17, [x0]", f"add sp, sp, #{FRAME}", "ret")

    @property
    def hints(self):
        return json.dumps({"version": 1, "values": self.values, "bits": self.bits, "cuts": self.cuts})

    def emit(self, *lines):
        self.lines += lines

    def hint(self, name, formula, words, limits):
        self.values.append(
            {"name": name, "formula": formula, "shifts": SHIFTS, "words": words, "word_max": limits}
        )

    def constants(self, name, value):
        self.hint(name, str(value), [value, *[0] * 9], CARRIED)

    def unpack(self):
        """u goes into x3 to x7, two limbs to each."""
        words = []
        for at, (shift, width) in enumerate(zip(SHIFTS, WIDTHS, strict=True)):
            low, to = 9 + shift // 64, f"x{3 + at // 2}"
            self.emit(f"extr x13, x{min(low + 1, 12)}, x{low}, #{shift % 64}")
            self.emit(f"bfi {to}, x13, #32, #{width}" if at % 2 else f"ubfx {to}, x13, #0, #{width}")
            words += [f"{len(self.lines) - 1}:{to}.s[{lane}]" for lane in range(2)] * (at % 2)
        self.hint("u", None, words, CARRIED)

    def u_into_x9(self, at):
        source = f"x{3 + at // 2}"
        return [f"lsr x10, {source}, #{32 * (at % 2)}", "bfi x9, x10, #32, #32", "fmov d0, x9"]

    def cut(self, at_round, x):
        places = {
            "x_1": [f"x{3 + at // 2}.s[{at % 2}]" for at in range(10)],
            **{
                f"x_{2 + lane}": [f"sp+{x.offset + 8 * at + 4 * lane}.s" for at in range(10)]
                for lane in (0, 1)
            },
            **{f"z_{2 + lane}": [f"v{16 + at}.s[{lane}]" for at in range(10)] for lane in (0, 1)},
        }
        state = [
            {"name": name, "means": name, "shifts": SHIFTS, "words": words, "word_max": CARRIED}
            for name, words in places.items()
        ]
        self.cuts.append({"at": len(self.lines), "round": at_round, "state": state})

    def pack(self, names, limits, limb, formulas=()):
        """Store the limbs that `limb(at)` leaves in d0, and hint them if there are formulas."""
        pair, written = Pair(self.offset, names, limits), []
        self.offset += 80
        for at in range(10):
            self.emit(*limb(at), f"str d0, [sp, #{pair.offset + 8 * at}]")
            written.append(len(self.lines) - 2)
        for lane, formula in enumerate(formulas):
            self.hint(names[lane], formula, [f"{number}:v0.s[{lane}]" for number in written], limits)
        return pair

    def load(self, register, pair, at):
        return f"ldr d{register}, [sp, #{pair.offset + 8 * at}]"

    def swapped(self, names, old, load):
        formulas = [f"ite(flip, {b}, {a})" for a, b in (old, old[::-1])]
        choose = ["rev64 v1.2s, v0.2s", "bit v0.8b, v1.8b, v28.8b"]
        return self.pack(names, CARRIED, lambda at: [load(at), *choose], formulas)

    def shuffle(self, a, first, b, second):
        """Lane `first` of a and lane `second` of b."""
        move = {(0, 0): "zip1 v0.2s, v0.2s, v1.2s", (1, 1): "trn2 v0.2s, v0.2s, v1.2s"}
        move |= {(0, 1): "mov v0.s[1], v1.s[1]", (1, 0): "ext v0.8b, v0.8b, v1.8b, #4"}
        names, limits = (a.names[first], b.names[second]), list(map(max, a.limits, b.limits))
        return self.pack(
            names, limits, lambda at: [self.load(0, a, at), self.load(1, b, at), move[first, second]]
        )

    def add(self, names, a, sign, b):
        def limb(at):
            bias = [f"mov w9, #{TWICE_P[at] & 0xFFFF}", f"movk w9, #{TWICE_P[at] >> 16}, lsl #16"]
            negate = [*bias, "dup v2.2s, w9", "sub v1.2s, v2.2s, v1.2s"] * (sign == "-")
            return [self.load(0, a, at), self.load(1, b, at), *negate, "add v0.2s, v0.2s, v1.2s"]

        limits = [x + y for x, y in zip(a.limits, TWICE_P if sign == "-" else b.limits, strict=True)]
        return self.pack(
            names, limits, limb, [f"{x} {sign} {y}" for x, y in zip(a.names, b.names, strict=True)]
        )

    def multiply(self, names, a, b):
        for j in range(10):
            self.emit(self.load(1, b, j), "mul v2.2s, v1.2s, v29.s[0]")
            for i in range(10):
                self.emit(self.load(0, a, i), *["shl v0.2s, v0.2s, #1"] * (i & j & 1))
                mnemonic, factor = "umlal" if j else "umull", 1 + (i + j) // 10
                self.emit(f"{mnemonic} v{16 + (i + j) % 10}.2d, v0.2s, v{factor}.2s")
        for at in (*range(10), 0):
            column, width = f"v{16 + at}", WIDTHS[at]
            if at < 9:
                self.emit(f"usra v{17 + at}.2d, {column}.2d, #{width}")
            else:
                self.emit(f"ushr v0.2d, {column}.2d, #{width}")
                for shift in (1, 3, 0):  # 19 = 1 + 2 + 16
                    self.emit("add v16.2d, v16.2d, v0.2d", f"shl v0.2d, v0.2d, #{shift}")
            self.emit(f"and {column}.16b, {column}.16b, {MASKS[width]}.16b")
        formulas = [f"{x} * {y}" for x, y in zip(a.names, b.names, strict=True)]
        return self.pack(names, CARRIED, lambda at: [f"xtn v0.2s, v{16 + at}.2d"], formulas)

    def round(self, state):
        x = self.swapped(("p", "r"), ("x_2", "x_3"), lambda at: self.load(0, state, at))
        z = self.swapped(("q", "s"), ("z_2", "z_3"), lambda at: f"fmov d0, d{16 + at}")
        sums, differences = self.add(("A", "C"), x, "+", z), self.add(("B", "D"), x, "-", z)
        crossed = self.multiply(("DA", "CB"), sums, self.shuffle(differences, 1, differences, 0))
        plain = self.shuffle(sums, 0, differences, 0)
        squares = self.multiply(("AA", "BB"), plain, plain)
        left, right = (self.shuffle(squares, lane, crossed, lane) for lane in (0, 1))
        e_t, s = self.add(("E", "T"), left, "-", right), self.add(("unused", "S"), left, "+", right)

        self.constants("a24", 121665)
        a24 = ["mov x9, #0xdb41", "movk x9, #1, lsl #16"]
        fixed = self.pack(
            ("a24", "x_1"), CARRIED, lambda at: [*(["mov x9, #0"] if at else a24), *self.u_into_x9(at)]
        )
        scaled = self.multiply(("aE", "TT"), e_t, self.shuffle(fixed, 0, e_t, 1))
        f = self.add(("F", "spare"), left, "+", scaled)
        x = self.multiply(("x2", "x3"), self.shuffle(left, 0, s, 1), self.shuffle(right, 0, s, 1))
        z = self.multiply(("z2", "z3"), self.shuffle(e_t, 0, scaled, 1), self.shuffle(f, 0, fixed, 1))
        for at in range(10):
            self.emit(
                self.load(0, x, at), f"str d0, [sp, #{state.offset + 8 * at}]", self.load(16 + at, z, at)
            )
