"""Proofs modulo L and 8L: ours hold, and the induction over k accepts no false hint and no late fault."""

import pytest
from mutation_campaign import campaign
from subjects import decode_file, foreign, ours, write_function, write_generated

from forge25519.verify.algebra.claims import Prover
from forge25519.verify.api import verify_file, verify_program
from forge25519.verify.contracts import KNOWN, MAX_LENGTH
from forge25519.verify.hints import NO_HINTS, hints_path
from forge25519.verify.modular.lengths import LengthPool, parts
from forge25519.verify.report import Verdict
from forge25519.verify.terms import bits, nonzero

ANY_LENGTH = "bignum_mod_n25519"
FOUR_WORDS = "bignum_mod_n25519_4", "bignum_mod_m25519_4"


@pytest.fixture
def no_replays(monkeypatch):
    """For faults that no short call shows, and for code that is right."""
    monkeypatch.setattr("forge25519.verify.api.find_counterexample", lambda *arguments: None)


@pytest.mark.parametrize("model", ["skylake", "neoverse-n1"])
@pytest.mark.parametrize("name", [ANY_LENGTH, "bignum_mod_m25519", "bignum_madd_n25519", *FOUR_WORDS])
def test_any_plan_is_proved(tmp_path, name, model):
    report = verify_file(write_generated(tmp_path, name, model, seed=1))
    assert (report.verdict, report.unproved) == (Verdict.PROVED, ()), report.reason
    assert report.proved[0].endswith("below 8L." if "m25519" in name else "below L.")
    assert ("other than k" in report.proved[1]) == KNOWN[name].any_length
    assert report.unwinds
    assert report.wipes_secrets or name not in (ANY_LENGTH, "bignum_madd_n25519")


@pytest.mark.peers
@pytest.mark.parametrize("isa", ["x86-64", "aarch64"])
@pytest.mark.parametrize("name", FOUR_WORDS)
def test_foreign_reductions_are_proved(name, isa):
    assert verify_program(foreign(name, isa).program, KNOWN[name]).verdict is Verdict.PROVED


def test_the_other_modulus_is_refuted():
    subject = ours("skylake", "bignum_mod_m25519")
    report = verify_program(subject.program, KNOWN[ANY_LENGTH], subject.hints)
    assert report.verdict is Verdict.REFUTED
    assert int(report.counterexample.inputs["k"][0], 16) == 4


@pytest.mark.usefixtures("no_replays")
def test_a_false_hint_or_none_proves_nothing():
    subject = ours("skylake", ANY_LENGTH)
    hint = subject.hints.induction
    changes = [
        *({"at": at} for at in (hint.at - 2, hint.at + 30, 10**6)),
        *({"least": 4}, {"least": 6}, {"left": 0}, {"left": 2}, {"stride": 2}),
        *({"offset": 0}, {"max": hint.max // 2}, {"max": 2**256 - 1}),
        *({"words": words} for words in (hint.words[::-1], ("rsp", *hint.words[1:]), ("rsp+800",))),
    ]
    false = [subject.hints.model_copy(update={"induction": hint.model_copy(update=c)}) for c in changes]
    for hints in (NO_HINTS, *false):
        report = verify_program(subject.program, subject.contract, hints)
        assert report.verdict is Verdict.UNDECIDED, hints.induction


def planted(folder, fault):
    """Our routine with more instructions at the top of its loop, where the flags and rax are free."""
    path = write_generated(folder, ANY_LENGTH, "skylake")
    text, hint = path.read_text(), ours("skylake", ANY_LENGTH).hints.induction
    counter = text.partition("The top four words")[2].partition(", 1 ")[0].rpartition("sub ")[2]
    head, lines = f".L{ANY_LENGTH}_next_word:\n", fault.format(left=counter, word=hint.words[0])
    path.write_text(text.replace(head, head + lines.replace(";", "\n") + "\n"))
    return verify_file(path)


@pytest.mark.usefixtures("no_replays")
@pytest.mark.parametrize(
    ("fault", "verdict"),
    [
        ("test {left}, {left}; js 1f; 1:", Verdict.PROVED),
        ("cmp {left}, 1000; jne 1f; inc {word}; 1:", Verdict.UNDECIDED),
        ("cmp {left}, 1000; cmove {word}, {left}", Verdict.UNDECIDED),
        ("mov eax, 1000; cmp rax, {left}; adc {word}, 0", Verdict.UNDECIDED),
        ("lea eax, [{left}]; mov {left}, rax", Verdict.UNDECIDED),  # wrong from k = 2^32 on
        ("cmp {left}, 1000; cmove r15, {left}", Verdict.UNDECIDED),  # the caller's register
        ("test {word}, {word}; js 1f; 1:", Verdict.REFUTED),
    ],
)
def test_a_fault_that_needs_a_long_input_is_not_proved(tmp_path, fault, verdict):
    report = planted(tmp_path, fault)
    assert report.verdict is verdict, report.reason


def test_a_secret_counts_as_left_behind_only_if_it_outlasts_the_call(tmp_path):
    assert planted(tmp_path, "mov [rsp+8], {word}").wipes_secrets
    assert not planted(tmp_path, "mov [rsp-64], {word}").wipes_secrets


def test_reading_a_word_when_there_is_none_is_refuted(tmp_path):
    path = write_function(tmp_path, "mov rax, [rdx]; ret")
    assert not hints_path(path).exists()
    report = verify_file(path, spec=ANY_LENGTH)
    assert report.verdict is Verdict.REFUTED
    assert "outside input x, for k = 0" in report.reason


def test_a_wrong_result_for_no_words_is_refuted_without_the_help_of_samples(tmp_path):
    subject = ours("skylake", ANY_LENGTH)
    path = write_generated(tmp_path, ANY_LENGTH, "skylake")
    before, label, after = path.read_text().partition("_short:")
    path.write_text(before + label + after.replace(", 0 ", ", 1 ", 1))
    report = verify_program(decode_file(path), subject.contract, subject.hints, prover=Prover(blind=True))
    assert report.verdict is Verdict.REFUTED
    assert int(report.counterexample.inputs["k"][0], 16) == 0


def test_a_word_that_depends_on_the_length_is_known_only_as_far_as_it_holds_for_all():
    pool = LengthPool(MAX_LENGTH)
    n = pool.drifting(0, 1)
    assert (bits(n, 63, 1), bits(n + 1, 64, 1), nonzero(n + 1)) == (0, 0, 1)
    assert parts(bits(n * 8 + 3, 0, 64)) == (3, 8)
    assert (n + 5) - n == 5
    for word in (bits(n - 1, 63, 1), bits(n * 8, 63, 1), bits(n * 16, 0, 64), bits(n, 0, 32), nonzero(n)):
        assert parts(word) == (word, 0)
        assert not isinstance(word, int)


@pytest.mark.usefixtures("no_replays")
def test_no_wrong_mutant_of_the_loop_is_proved():
    tally = campaign([ours("skylake", ANY_LENGTH)], 6, seed=0, prefixes=("adc", "sbb", "and"))
    outcomes = {outcome for _, outcome in tally}
    assert "WRONGLY PROVED" not in outcomes
    assert "undecided" in outcomes
