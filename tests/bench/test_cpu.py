import ctypes
import platform
from pathlib import Path

import pytest
from native_support import ADX, AMD, AVX2, IFMA, INTEL, fake_cpu, needs_x86

from forge25519.bench import cpu, native
from forge25519.gen.uarch import model_for

PROBE = Path(native.__file__).with_name("harness") / "probe.c"


def detect(tmp_path, **facts):
    with native.load([PROBE], [*fake_cpu(tmp_path, **facts), f"-I{native.LIBRARY_SOURCES}"]) as probe:
        return cpu.read_x86(probe)


@needs_x86
def test_agrees_with_linux():
    first_core = Path("/proc/cpuinfo").read_text().split("\n\n")[0]
    linux = {
        key.strip(): value.strip()
        for key, _, value in (line.partition(":") for line in first_core.splitlines())
    }
    known = set(ctypes.string_at(native.harness("probe").address("feature_names")).decode().split())
    host = cpu.host_cpu()
    assert (host.vendor, host.family, host.model) == (
        linux["vendor_id"],
        int(linux["cpu family"]),
        int(linux["model"]),
    )
    assert host.features == known & set(linux["flags"].split())
    assert host.brand == linux["model name"]


@needs_x86
@pytest.mark.parametrize(
    ("facts", "features"),
    [
        ({}, IFMA),
        ({"xcr0": 0x07}, [*ADX, *AVX2]),
        ({"xcr0": 0x67}, [*ADX, *AVX2]),
        ({"osxsave": False}, [*ADX, "bmi1"]),
        ({"last_leaf": 6}, ["avx"]),
    ],
)
def test_features_need_their_leaf_and_their_saved_state(tmp_path, facts, features):
    assert detect(tmp_path, features=IFMA, **facts).features == {"sse2", *features}


@needs_x86
@pytest.mark.parametrize(
    ("vendor", "signature", "family", "model"), [(INTEL, 0x000606A6, 6, 106), (AMD, 0x00B10F10, 26, 17)]
)
def test_extended_family_and_model(tmp_path, vendor, signature, family, model):
    found = detect(tmp_path, vendor=vendor, signature=signature)
    assert (found.vendor, found.family, found.model) == (vendor, family, model)


def test_another_architecture_has_no_x86_features(monkeypatch):
    monkeypatch.setattr(platform, "machine", lambda: "arm64")
    found = cpu.host_cpu.__wrapped__()
    assert (found.architecture, found.features) == ("aarch64", frozenset())


@pytest.mark.parametrize(
    ("implementer", "part", "model", "reason"),
    [
        (0x41, 0xD0C, "neoverse-n1", "it lists ARM implementer 0x41 part 0xd0c"),
        (0x41, 0xD40, "neoverse-v1", "it lists"),
        (0x41, 0xD49, "neoverse-v2", "it lists"),
        (0x61, 0x023, "apple-m1", "it lists Apple"),
        (0x7E, 0xD40, "neoverse-n1", "no usable model lists implementer 0x7e part 0xd40"),
        (0, 0, "neoverse-n1", "MIDR cannot be read"),
    ],
)
def test_an_arm_core_gets_its_model_or_the_default(implementer, part, model, reason):
    chosen, why = model_for(cpu.arm_cpu(implementer << 24 | part << 4, implementer, part))
    assert chosen.name == model
    assert reason in why
