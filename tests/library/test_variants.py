from native_support import ADX, HOST, IFMA, write_model

from forge25519.bench.native import Library
from forge25519.gen import library
from forge25519.gen.files import install
from forge25519.gen.variants import KERNELS, OPTIONAL_KERNELS, X25519, read_variants


def test_a_model_borrows_from_the_fastest_that_its_cpus_can_run(tmp_path):
    base, lanes = KERNELS[1], OPTIONAL_KERNELS[0]
    write_model(tmp_path, "a slow one", {X25519: "", base: ""})
    write_model(tmp_path, "adx", {X25519: "", base: ""}, "adx", ADX)
    write_model(tmp_path, "ifma", {X25519: "", base: "", lanes: ""}, "ifma", IFMA)
    write_model(tmp_path, "no ladder", {base: ""})
    for name, features in (("my baseline", []), ("my adx", ADX), ("my ifma", IFMA)):
        write_model(tmp_path, name, {X25519: ""}, features=features)
    variants = {variant.model: variant for variant in read_variants(tmp_path, HOST)}
    assert {name: variant.kernels[base].model for name, variant in variants.items()} == {
        **{name: name for name in ("a slow one", "adx", "ifma")},
        "my baseline": "a slow one",
        "my adx": "adx",
        "my ifma": "ifma",
    }
    assert all(variant.kernels[X25519].model == name for name, variant in variants.items())
    assert lanes not in variants["my ifma"].kernels


def test_no_call_is_exported_whose_kernels_are_missing(tmp_path):
    write_model(tmp_path, "partial", dict.fromkeys(KERNELS[:2], ""))
    install(tmp_path, library.compile_library(read_variants(tmp_path, HOST)))
    with Library(tmp_path / library.SHARED_LIBRARY) as loaded:
        assert loaded.exports("forge25519_x25519")
        assert not loaded.exports("forge25519_ed25519_sign")
