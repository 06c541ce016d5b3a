"""The generator's code proves whatever a search might choose, and a seeded sample of mutants does not."""

import pytest
from mutation_campaign import campaign
from subjects import ENGINES, FOREIGN, foreign, ours, write_generated

from forge25519.gen.curves.catalogue import ROUTINES
from forge25519.verify.api import verify_file
from forge25519.verify.hints import hints_path
from forge25519.verify.report import Verdict


@pytest.mark.parametrize("model", ENGINES[:2])
@pytest.mark.parametrize("name", [name for name in FOREIGN if name in ROUTINES])
def test_any_field_kernel_is_proved_with_hints_and_without(tmp_path, name, model):
    for seed in range(2):
        path = write_generated(tmp_path, name, model, seed)
        hinted = verify_file(path)
        hints_path(path).unlink()
        for report in (hinted, verify_file(path)):
            assert report.verdict is Verdict.PROVED, report.reason


@pytest.mark.parametrize("model", ENGINES)
def test_any_ladder_is_proved(tmp_path, model):
    report = verify_file(write_generated(tmp_path, "curve25519_x25519", model, seed=1))
    assert (report.verdict, report.unproved) == (Verdict.PROVED, ()), report.reason
    assert "RFC 7748" in report.proved[0]
    assert report.wipes_secrets
    assert report.unwinds
    assert ("avx512ifma" in report.features) == (model == "zen5")


@pytest.mark.parametrize("formula", ["ten limbs, three pairs", "words, two pairs"])
def test_any_hybrid_ladder_is_proved(tmp_path, formula):
    report = verify_file(write_generated(tmp_path, "curve25519_x25519", "neoverse-n1", 1, formula))
    assert (report.verdict, report.unproved) == (Verdict.PROVED, ()), report.reason
    assert report.wipes_secrets
    assert report.unwinds


def test_an_unrolled_ladder_is_proved_but_not_with_a_false_stride(tmp_path):
    path = write_generated(tmp_path, "curve25519_x25519", "skylake", unroll="2")
    report, hints = verify_file(path), hints_path(path).read_text()
    assert (report.verdict, report.unproved) == (Verdict.PROVED, ()), report.reason
    hints_path(path).write_text(hints.replace('"stride": 2', '"stride": 1'))
    assert verify_file(path).verdict is Verdict.UNDECIDED


def count(tally, outcome):
    return sum(number for (_, each), number in tally.items() if each == outcome)


@pytest.mark.peers
def test_no_wrong_mutant_of_a_kernel_is_proved():
    tally = campaign(map(foreign, FOREIGN), 6, seed=0)
    assert count(tally, "WRONGLY PROVED") == 0
    assert count(tally, "refuted") >= 70


@pytest.mark.peers
def test_no_wrong_mutant_of_a_ladder_is_proved():
    tally = campaign([ours("skylake", "curve25519_x25519")], 2, seed=0)
    tally += campaign([ours("zen5", "curve25519_x25519")], 3, seed=0, prefixes=("kmov", "vpshufd", "vpermq"))
    assert count(tally, "WRONGLY PROVED") == 0
    assert count(tally, "refuted") >= 1


@pytest.mark.peers
def test_campaign_notices_a_prover_that_accepts_everything(monkeypatch):
    subject = foreign("bignum_mul_p25519_alt")
    monkeypatch.setattr("forge25519.verify.api.prove_correct", lambda *arguments: ())
    tally = campaign([subject], 8, seed=0)
    if count(tally, "proved, but this CPU cannot run it"):
        pytest.skip("this CPU is not x86-64")
    assert count(tally, "WRONGLY PROVED") > 0
