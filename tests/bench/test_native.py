from pathlib import Path

import pytest
from native_support import needs_x86, routine

from forge25519.bench import native
from forge25519.bench.cache import cached_file
from forge25519.verify.errors import InputError


def load(tmp_path, body):
    source = tmp_path / "it's a fïle.S"
    source.write_text(routine("f", body))
    return native.load([source])


@needs_x86
def test_integers_travel_as_four_words_and_words_by_value(tmp_path):
    with load(tmp_path, "mov 24(%rdx), %rax; mov %rax, (%rdi); mov %rsi, 24(%rdi)") as code:
        assert code.evaluate("f", native.Word(2**64 - 1), 7 << 192 | 5) == (2**64 - 1) << 192 | 7


@needs_x86
def test_a_patch_takes_effect_across_a_page_boundary(tmp_path):
    with load(tmp_path, ".fill 4089, 1, 0x90; mov $0x11111111, %eax") as code:
        immediate = code.address("f") + 4094
        assert code.function("f")() == 0x11111111
        for value in (0x22334455, 0x66778899):
            code.patch(immediate, value.to_bytes(4, "little"))
            assert code.function("f")() == value
            assert code.read(immediate, 4) == value.to_bytes(4, "little")


@needs_x86
def test_closing_unmaps_the_code(tmp_path):
    def mappings():
        return Path("/proc/self/maps").read_text().count("/code.so")

    before = mappings()
    with load(tmp_path, "") as code:
        assert mappings() > before
    assert mappings() == before
    with pytest.raises(ValueError, match="closed"):
        code.address("f")


@needs_x86
def test_bad_code_and_missing_symbols_are_input_errors(tmp_path):
    with pytest.raises(InputError, match=r"\.S:7:.*frobnicate"):
        load(tmp_path, "frobnicate")
    with load(tmp_path, "") as code, pytest.raises(InputError, match="no global symbol absent"):
        code.address("absent")


def test_elements_refuse_an_index_outside_them():
    with pytest.raises(IndexError):
        native.Elements([1, 2]).address(2)


def test_the_cache_builds_once_for_each_content_and_keeps_no_failure(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))

    def fail_halfway(path):
        path.write_text("half")
        raise InputError("failed")

    with pytest.raises(InputError, match="failed"):
        cached_file("x", [b"a", b"b"], fail_halfway)
    assert not list((tmp_path / "forge25519").iterdir())
    assert cached_file("x", [b"a", b"b"], lambda path: path.write_text("1")).read_text() == "1"
    assert cached_file("x", [b"a", b"b"], fail_halfway).read_text() == "1"
    assert cached_file("x", [b"ab"], lambda path: path.write_text("2")).read_text() == "2"


def test_an_unusable_cache_names_the_remedy(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file"))
    with pytest.raises(InputError, match="XDG_CACHE_HOME"):
        cached_file("x", [], Path.touch)
