import mmap
import struct
from pathlib import Path

import pytest
from native_support import for_host, routine

from forge25519.bench import native
from forge25519.bench.cache import cached_file
from forge25519.verify.errors import InputError


def load(tmp_path, body):
    source = tmp_path / "it's a fïle.S"
    source.write_text(routine("f", body))
    return native.load([source])


def test_integers_travel_as_four_words_and_words_by_value(tmp_path):
    body = for_host(
        x86="mov 24(%rdx), %rax; mov %rax, (%rdi); mov %rsi, 24(%rdi)",
        arm="ldr x3, [x2, #24]; str x3, [x0]; str x1, [x0, #24]",
    )
    with load(tmp_path, body) as code:
        assert code.evaluate("f", native.Word(2**64 - 1), 7 << 192 | 5) == (2**64 - 1) << 192 | 7


def test_a_patch_takes_effect_across_a_page_boundary(tmp_path):
    def instructions(low, high):
        x86 = struct.pack("<BHH3s", 0xB8, low, high, b"\x90" * 3)  # mov eax; nops
        arm = struct.pack("<II", 0x52800000 | low << 5, 0x72A00000 | high << 5)  # movz w0; movk w0
        return for_host(x86=x86, arm=arm)

    edge = mmap.PAGESIZE - 4
    nops = for_host(x86=f".fill {edge + 4}, 1, 0x90", arm=f".fill {edge // 4 + 1}, 4, 0xd503201f")
    with load(tmp_path, nops) as code:
        place = code.address("f") + edge
        for low, high in ((0x1111, 0x1111), (0x4455, 0x2233), (0x8899, 0x6677)):
            code.patch(place, instructions(low, high))
            assert code.function("f")() == high << 16 | low
            assert code.read(place, 8) == instructions(low, high)


def test_closing_unmaps_the_code(tmp_path):
    def mappings():
        return Path("/proc/self/maps").read_text().count("/code.so")

    before = mappings()
    with load(tmp_path, "") as code:
        assert mappings() > before
    assert mappings() == before
    with pytest.raises(ValueError, match="closed"):
        code.address("f")


def test_bad_code_and_missing_symbols_are_input_errors(tmp_path):
    with pytest.raises(InputError, match=r"(?s)\.S:7:.*frobnicate"):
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
