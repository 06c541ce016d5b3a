"""The scalar x86-64 engines: baseline with MUL and one carry chain, ADX with MULX and two."""

from collections.abc import Iterable, Sequence

from forge25519.gen.fields.words import SIGN, TwoChains, Words
from forge25519.gen.ir import WORD_BITS, WORD_MASK, Bank, Value
from forge25519.gen.isa import ISAS

# Two LEAs multiply by 1 + b (1 + a), for scales a and b.
LEA_SCALES = {1 + b * (1 + a): (a, b) for a in (2, 4, 8) for b in (2, 4, 8)}


class Baseline(Words):
    """Runs on every x86-64."""

    name = "baseline"
    isa = ISAS["x86-64"]

    def _chain(
        self, forms: tuple[str, str], a: Sequence[Value], b: Sequence[Value], *carry: Value
    ) -> tuple[list[Value], Value]:
        words: list[Value] = []
        for x, y in zip(a, b, strict=True):
            word, *flags = self.emit(forms[bool(carry)], x, y, *carry)
            words.append(word)
            carry = (flags[0],)
        return words, carry[0]

    def add(
        self, a: Sequence[Value], b: Sequence[Value], bit: Value | None = None
    ) -> tuple[list[Value], Value]:
        return self._chain(("add", "adc"), a, b, *(self.emit("add", bit, 1)[1:] if bit else ()))

    def subtract(self, a: Sequence[Value], b: Sequence[Value]) -> tuple[list[Value], Value]:
        return self._chain(("sub", "sbb"), a, b)

    def on_carry(self, carry: Value, number: int) -> Value:
        return self.op("cmov.c", 0, number, carry)

    def on_borrow(self, borrow: Value, number: int) -> Value:
        return self.op("sbb", 0, 0, borrow) if number == WORD_MASK else self.on_carry(borrow, number)

    def select_on_borrow(self, borrow: Value, if_so: Sequence[Value], if_not: Sequence[Value]) -> list[Value]:
        return [self.op("cmov.c", y, x, borrow) for x, y in zip(if_so, if_not, strict=True)]

    def plus(self, a: Value, b: Value | int) -> Value:
        return self.op("lea.offset" if isinstance(b, int) and abs(b) < 2**31 else "lea", a, b)

    def add_shifted(self, a: Value, b: Value, bits: int) -> Value:
        return self.op("lea.scaled", a, b, 1 << bits) if bits <= 3 else super().add_shifted(a, b, bits)

    def times(self, a: Value, b: Value, addend: int = 0) -> Value:
        if a.constant is not None:
            a, b = b, a
        if b.constant in LEA_SCALES and self.choices.pick("small product", ("imul", "lea")) == "lea":
            inner, outer = LEA_SCALES[b.constant]
            partial = self.op("lea.scaled", a, a, inner)
            return (
                self.op("lea3", a, partial, outer, addend)
                if addend
                else self.op("lea.scaled", a, partial, outer)
            )
        product = self.op("imul.constant" if b.constant is not None and b.constant < 2**31 else "imul", a, b)
        return self.plus(product, addend) if addend else product

    def wide_product(self, a: Value, b: Value) -> tuple[Value, Value]:
        low, high = self.emit("mul", b, a)
        return low, high

    def bitwise(self, operation: str, a: Value, b: Value | int) -> Value:
        return self.op(operation, a, b)

    def shift_left(self, a: Value, bits: int) -> Value:
        return self.op("shl", a, bits) if bits else a

    def shift_right(self, a: Value, bits: int, *, signed: bool = False) -> Value:
        return self.op("sar" if signed else "shr", a, bits) if bits else a

    def window(self, high: Value, low: Value, start: int) -> Value:
        if self.choices.pick("window", ("shld", "shifts")) == "shld":
            return self.op("shld", high, low, WORD_BITS - start)
        return self.op("lea", self.shift_left(high, WORD_BITS - start), self.shift_right(low, start))

    def split_top_bit(self, high: Value, low: Value) -> tuple[Value, Value]:
        match self.choices.pick("top bit", ("add", "shld and", "shld btr", "btr adc")):
            case "add":
                (doubled, top), _ = self.add((low, high), (low, high))
                return top, self.shift_right(doubled, 1)
            case "btr adc":
                rest, bit = self.emit("btr", low, SIGN)
                return self.op("adc", high, high, bit), rest
            case "shld and":
                return self.op("shld", high, low, 1), self.op("and", low, 2**SIGN - 1)
        return self.op("shld", high, low, 1), self.op("btr", low, SIGN)

    def select(self, bit: Value, if_set: Sequence[Value], if_clear: Sequence[Value]) -> list[Value]:
        flags = self.op("test", bit, bit)
        pairs = zip(if_set, if_clear, strict=True)
        if self.choices.pick("select", ("cmovnz", "cmovz")) == "cmovz":
            return [x if x is y else self.op("cmov.z", x, y, flags) for x, y in pairs]
        return [x if x is y else self.op("cmov.nz", y, x, flags) for x, y in pairs]

    def select_by_sign(self, word: Value, if_set: Sequence[Value], if_clear: Sequence[Value]) -> list[Value]:
        last = self.builder.block.instrs[-1:]
        if last and last[0].form.name == "adc" and last[0].outs[0] is word:  # it has just set the sign flag
            flags = Value(Bank.FLAG)
            last[0].form, last[0].outs = self.isa.forms["adc.sign"], (*last[0].outs, flags)
        else:
            flags = self.op("test", word, word)
        return [self.op("cmov.s", y, x, flags) for x, y in zip(if_set, if_clear, strict=True)]

    def select_if_equal(
        self, word: Value, number: int, if_so: Sequence[Value], if_not: Sequence[Value]
    ) -> list[Value]:
        flags = self.op("test.equal", word, number)
        return [x if x is y else self.op("cmov.z", y, x, flags) for x, y in zip(if_so, if_not, strict=True)]

    def constants_address(self) -> Value:
        return self.op("lea.constants")

    def bit_at(self, array: Value, position: Value) -> Value:
        word = self.op("load.indexed", self.shift_right(position, 6), array)
        return self.op("sbb", 0, 0, self.op("bt", word, position))

    def _sign_and_sign_bit(self, d: Value) -> tuple[Value, Value]:
        return self.op("sar", d, SIGN), self.op("shr", d, SIGN)

    def divstep(self, d: Value, half_f: Value, g: Value) -> tuple[Value, Value, Value]:
        # For odd f and g, (g + f)/2 = half_g + half_f + 1 and (g - f)/2 = half_g + ~half_f + 1, and the
        # 1 is the bit that halving g shifts out. No cycle of dependences is longer than 3 instructions.
        negative, negative_bit = self._sign_and_sign_bit(d)
        signed_half_f = self.op("xor", negative, half_f)
        d_if_swapped, d_if_not = self.op("sub", -2, d), self.plus(d, -1)
        half_g, odd = self.emit("sar", g, 1)
        next_g = self.op("adc", self.op("cmov.nc", signed_half_f, 0, odd), half_g, odd)
        swap = self.op("test", g, negative_bit)
        next_d = self.op("cmov.nz", d_if_not, d_if_swapped, swap)
        return next_d, self.op("cmov.nz", half_f, half_g, swap), next_g

    def count_down(self, counter: Value, count: int) -> tuple[Value, Value]:
        remaining, _, sign = self.emit("sub", counter, count)
        return remaining, sign


class Adx(Baseline, TwoChains):
    """MULX leaves the flags alone, and ADCX and ADOX each keep a carry of their own."""

    name = "adx"
    features = frozenset({"adx", "bmi2"})

    def wide_product(self, a: Value, b: Value) -> tuple[Value, Value]:
        low, high = self.emit("mulx", a, b)
        return low, high

    def add_three(self, columns: Iterable[tuple[Value, Value, Value]]) -> list[Value]:
        zero, *carries = self.emit("zero")
        started = [False, False]
        words = []
        for word, *addends in columns:
            for chain, form in enumerate(("adcx", "adox")):
                if word is self.zero:
                    word, addends[1] = addends[1], word
                started[chain] |= addends[chain] is not self.zero
                if started[chain]:
                    addend = zero if addends[chain] is self.zero else addends[chain]
                    word, carries[chain] = self.emit(form, word, addend, carries[chain])
            words.append(word)
        return words

    def _sign_and_sign_bit(self, d: Value) -> tuple[Value, Value]:
        if self.choices.pick("sign", ("sarx", "sar")) == "sar":
            return super()._sign_and_sign_bit(d)
        return self.op("sarx", d, SIGN), self.op("shrx", d, SIGN)
