"""RFC 7748's ladder in the plainest assembly, with its hints. It owes nothing to the generator.

It stops short of the division, so the furthest that its proof can get is the last segment.
"""

import json

LOW = ("r8", "r9", "r10", "r11")
WIDE = (*LOW, "r12", "r13", "r14", "r15")
SAVED = ("rbx", *WIDE[4:])
STATE = ("x_1", "x_2", "z_2", "x_3", "z_3")
ROUND = """A=p+q B=p-q C=r+s D=r-s AA=A*A BB=B*B E=AA-BB DA=D*A CB=C*B S=DA+CB T=DA-CB x_3=S*S TT=T*T
z_3=TT*x_1 x_2=AA*BB aE=a24*E F=AA+aE z_2=E*F"""


class Ladder:
    def __init__(self):
        self.lines, self.values, self.cuts, self.slots, self.latest = [], [], [], {}, {}
        self.emit(*(f"push {register}" for register in SAVED), "sub rsp, 1024")
        for at in range(0, 32, 8):
            self.emit(f"mov rax, [rsi+{at}]", f"mov [rsp+{at}], rax")
        self.emit("and qword ptr [rsp], -8", "bts qword ptr [rsp+24], 62")
        self.emit(*(f"mov {register}, [rdx+{8 * at}]" for at, register in enumerate(LOW)), "btr r11, 63")
        self.store("x_1", None)
        self.store("x_3", self.latest["x_1"])
        for name, value in (("x_2", 1), ("z_2", 0), ("z_3", 1)):
            self.constant(name, value)

        self.emit("mov esi, 254", "mov qword ptr [rsp+32], 0")
        self.cut(254, STATE)
        self.emit("1: mov rax, rsi", "shr rax, 6", "mov rax, [rsp+8*rax]", "shrx rax, rax, rsi", "and eax, 1")
        self.emit("mov rcx, [rsp+32]", "mov [rsp+32], rax", "xor rcx, rax")
        self.bits = [{"name": "flip", "word": f"{len(self.lines) - 1}:rcx"}]
        for to, kept, other in zip("pqrs", STATE[1:], STATE[3:] + STATE[1:3], strict=True):
            self.each("mov", kept)
            self.each("cmovnz", other)
            self.store(to, f"ite(flip, {self.latest[other]}, {self.latest[kept]})")
        self.constant("a24", 121665)
        for step in ROUND.split():
            to, expression = step.split("=")
            [sign] = set(expression) & set("+-*")
            a, b = expression.split(sign)
            self.multiply(a, b) if sign == "*" else self.add(a, b, sign)
            self.store(to, f"{self.latest[a]} {sign} {self.latest[b]}")
        self.emit("dec rsi", "jns 1b")

        self.cut(-1, ("x_2", "z_2"))
        self.emit(*(f"mov [rdi+{8 * at}], {register}" for at, register in enumerate(LOW)), "add rsp, 1024")
        self.emit(*(f"pop {register}" for register in reversed(SAVED)), "ret")

    @property
    def hints(self):
        return json.dumps({"version": 1, "values": self.values, "bits": self.bits, "cuts": self.cuts})

    def emit(self, *lines):
        self.lines += lines

    def place(self, name):
        start = self.slots.setdefault(name, 64 + 32 * len(self.slots))
        return [f"rsp+{start + at}" for at in range(0, 32, 8)]

    def rename(self, name):
        self.latest[name] = f"{name}_at_{len(self.lines)}"
        return self.latest[name]

    def each(self, mnemonic, name, first=None):
        for at, (register, place) in enumerate(zip(LOW, self.place(name), strict=True)):
            self.emit(f"{first if first and not at else mnemonic} {register}, [{place}]")

    def store(self, name, formula):
        words = [f"{len(self.lines)}:{register}" for register in LOW]
        self.emit(
            *(f"mov [{place}], {register}" for register, place in zip(LOW, self.place(name), strict=True))
        )
        self.values.append({"name": self.rename(name), "formula": formula, "words": words})

    def cut(self, at_round, names):
        state = [{"name": self.rename(name), "means": name, "words": self.place(name)} for name in names]
        self.cuts.append({"at": len(self.lines), "round": at_round, "state": state})

    def constant(self, name, value):
        self.emit(f"mov r8d, {value}", *(f"xor {register}, {register}" for register in LOW[1:]))
        self.store(name, str(value))

    def add(self, a, b, sign):
        first, rest = ("add", "adc") if sign == "+" else ("sub", "sbb")
        self.each("mov", a)
        self.each(rest, b, first)
        self.emit("sbb rax, rax", "and eax, 38")
        self.fold(first, rest)

    def fold(self, first, rest):
        self.emit(f"{first} r8, rax", *(f"{rest} {register}, 0" for register in LOW[1:]))
        self.emit("sbb rax, rax", "and eax, 38", f"{first} r8, rax")

    def multiply(self, a, b):
        self.emit(*(f"xor {register}, {register}" for register in WIDE))
        for row, place in enumerate(self.place(a)):
            self.row(f"[{place}]", [f"[{each}]" for each in self.place(b)], WIDE[row : row + 5])
        self.emit("xor ecx, ecx")
        self.row(38, WIDE[4:], (*LOW, "rcx"))
        self.emit("imul rax, rcx, 38")
        self.fold("add", "adc")

    def row(self, factor, words, total):
        self.emit(f"mov rdx, {factor}", "xor eax, eax")
        for at, word in enumerate(words):
            self.emit(f"mulx rbx, rax, {word}", f"adcx {total[at]}, rax", f"adox {total[at + 1]}, rbx")
        self.emit(f"adc {total[-1]}, 0")
