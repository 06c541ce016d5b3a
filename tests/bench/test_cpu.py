import ctypes
import platform
from pathlib import Path

import pytest
from native_support import ADX, AMD, IFMA, INTEL, fake_cpu, needs_x86

from forge25519.bench import cpu, native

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
        ({"xcr0": 0x07}, ADX),
        ({"xcr0": 0x67}, ADX),
        ({"osxsave": False}, ADX),
        ({"last_leaf": 6}, []),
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
