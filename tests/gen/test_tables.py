"""Arrays of inputs, through the whole pipeline, and tables as far as the specification file."""

from random import Random
from typing import NamedTuple

import pytest
from gen_support import model

from forge25519.gen.candidate import Candidate
from forge25519.gen.curves.multiples import Method, scalarmulbase
from forge25519.gen.dsl import U256, Fe, Reduced, kernel
from forge25519.gen.pipeline import Planned, prove
from forge25519.gen.source import routine_for
from forge25519.gen.specification import specification
from forge25519.gen.symbols import name_apart
from forge25519.verify.errors import InputError
from forge25519.verify.specification import load_specification


class Three(NamedTuple):
    x: Fe
    y: Reduced
    k: U256


@pytest.mark.parametrize("name", ["skylake", "neoverse-n1"])
def test_array_arguments_are_proved(name):
    @kernel
    def mixed(a: Three, b: Fe, c: Three):
        return a.x * c.y - b, a.k.mod_p() + c.x

    candidate = Candidate.build(routine_for(mixed), model(name), {}, {})
    entry = prove(Planned(candidate, candidate.plan(0)), name).entry
    assert "const uint64_t a[12], const uint64_t b[4], const uint64_t c[12]" in entry.prototype


def test_a_specification_with_tables_means_what_the_formula_does(tmp_path):
    base, path = scalarmulbase(Method(3)), tmp_path / "base.spec.json"
    name_apart(base, "res")
    path.write_text(text := specification(base))
    scalar = Random(0).getrandbits(256)
    assert load_specification(path).evaluate({"scalar": scalar}) == list(base(scalar))
    path.write_text(text.replace('"last": 84', '"last": 85'))
    with pytest.raises(InputError, match="there is no constant 85"):
        load_specification(path)
