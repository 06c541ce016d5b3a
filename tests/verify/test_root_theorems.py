"""The theorems about roots and encodings hold of the catalogue's formulas, and of no faulty variant."""

import json
import re
from random import Random

import pytest

from forge25519.gen.curves.catalogue import ROUTINES
from forge25519.gen.specification import specification
from forge25519.verify.field import P
from forge25519.verify.report import Undecided
from forge25519.verify.specification import load_specification
from forge25519.verify.theorems import roots
from forge25519.verify.theorems.curve import SQRT_MINUS_ONE, D

THEOREMS = {theorem.name: theorem for theorem in roots.THEOREMS}
# Each is planted at every place that it fits, one place at a time.
FAULTS = [
    (r" \+ ", " - "),
    (r" - ", " + "),
    (r" \* ", " + "),
    (r"is_zero\(", "is_odd("),
    (r"is_odd\(", "is_zero("),
    (r"is_(zero|odd)\(\w+\)", "0"),
    (r"both\((\w+), \w+\)", r"\1"),
    (r"both\(\w+, (\w+)\)", r"\1"),
    (r"(\w+) \^ \w+", r"\1"),
    (r"ite\((\w+), (\w+), (\w+)\)", r"ite(\1, \3, \2)"),
    (r"\[255\]", "[254]"),
    (r"\[0\]", "[1]"),
    (r"& 0x7f", "& 0x3f"),
    (r"& 0x7f", "& 0xff"),
    (r'"last": (\d+)', r'"last": 1\1'),
    (str(D), str(D + 1)),
    (str(SQRT_MINUS_ONE), "2"),
    (str(2**64 - 1), "2"),
]


def loaded(text, folder):
    (path := folder / "file.spec.json").write_text(text)
    return load_specification(path)


def text_of(name):
    return json.dumps(json.loads(specification(ROUTINES[name].kernel)))


def is_proved(theorem, file):
    try:
        theorem.check(file)
    except Undecided:
        return False
    return True


def is_right_at(theorem, file, inputs):
    named = {each.name: value for each, value in zip(file.inputs, inputs, strict=True)}
    return theorem.holds_at(inputs, file.evaluate(named))


def is_right(theorem, file):
    """On the theorem's own samples, and where x or the flag is zero."""
    random, count = Random(0), len(theorem.inputs)
    cases = [[x] * count for x in (0, 1, P - 1) if x <= min(each.layout.maximum for each in theorem.inputs)]
    cases += [theorem.sample(random) for _ in range(60)]
    return all(is_right_at(theorem, file, inputs) for inputs in cases)


@pytest.mark.parametrize("name", THEOREMS)
def test_the_catalogues_formula_is_proved_and_right(name, tmp_path):
    file = loaded(text_of(name), tmp_path)
    THEOREMS[name].check(file)
    assert is_right(THEOREMS[name], file)


@pytest.mark.parametrize("name", [name for name in THEOREMS if "pair" not in name])
def test_no_planted_fault_is_proved(name, tmp_path):
    text, theorem, caught = text_of(name), THEOREMS[name], 0
    for pattern, replacement in FAULTS:
        for match in re.finditer(pattern, text):
            faulty = text[: match.start()] + match.expand(replacement) + text[match.end() :]
            file = loaded(faulty, tmp_path)
            if is_proved(theorem, file):  # a few changes are harmless, such as ^ in place of |
                assert is_right(theorem, file), (pattern, match[0])
            else:
                caught += 1
    assert caught >= (40 if ROUTINES[name].top_level else 2)


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        (lambda file: {"outputs": file["outputs"][:2] * 2}, "y is the encoded one"),
        (lambda file: {"outputs": file["outputs"][:2] + file["outputs"][::3]}, "on the curve"),
        (lambda file: {"returns": "0"}, "return value"),
    ],
)
def test_the_second_point_counts(change, complaint, tmp_path):
    file = json.loads(text_of("edwards25519_decode_pair"))
    with pytest.raises(Undecided, match=complaint):
        THEOREMS["edwards25519_decode_pair"].check(loaded(json.dumps(file | change(file)), tmp_path))


def test_a_sign_bit_on_zero_and_an_unreduced_y_are_sampled():
    random = Random(0)
    drawn = {c for _ in range(200) for c in THEOREMS["edwards25519_decode"].sample(random)}
    assert drawn & {1 + 2**255, P - 1 + 2**255}
    assert any(c % 2**255 >= P for c in drawn)
