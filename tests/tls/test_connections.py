"""Real connections on AWS-LC, each inside namespaces of its own. These need root, cargo and CMake."""

import csv
import json
import os
import re
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import pytest
from native_support import run_command

from forge25519.bench.tls import network
from forge25519.bench.tls.build import Patch
from forge25519.bench.tls.cases import BASELINE, Link, Suite
from forge25519.bench.tls.handshakes import race_handshakes
from forge25519.bench.tls.network import PORT, SERVER, Lane
from forge25519.bench.tls.probe import InexactLinkError, check_link
from forge25519.bench.tls.stack import FailedConnectionError, Stack
from forge25519.gen.export.tls import our_kernels

pytestmark = pytest.mark.peers

COMMAND = sys.executable, "-c", "from forge25519.gen.cli.main import main; main()", "tls"
HYBRID = Suite("X25519MLKEM768", "ml-dsa-65")
# Every Ed25519 verification calls it, and it is proved in seconds.
NEG = "bignum_neg_p25519"


@pytest.fixture(scope="module")
def stock():
    return Stack()


def rows(folder):
    return list(csv.DictReader((folder / "samples.csv").read_text().splitlines()))


def namespaces():
    """Those that this process's threads are in, and the TUN devices that it holds."""
    links = [*Path("/proc/self/task").glob("*/ns/net"), *Path("/proc/self/fd").iterdir()]
    targets = (os.path.realpath(link) for link in links)
    return {Path(target).name for target in targets if re.search(r"net:\[|/dev/net/tun", target)}


def connect(stack, client, server):
    def in_a_lane():
        with ExitStack() as held:
            lane = Lane(held)
            with (
                lane.new_socket() as tcp,
                lane.joined(Link(1000, 2), 1),
                stack.serving(server, lane.listener),
            ):
                return stack.fetch(client, tcp, (SERVER, PORT), 20000)

    with ThreadPoolExecutor(1) as worker:
        return worker.submit(in_a_lane).result()


def test_a_short_run_on_our_export(monkeypatch, capsys, tmp_path):
    before = namespaces()
    options = f"--kernel {NEG} --bandwidth 2 --rtt 40 --kib 0 --kib 50 --chain ed25519 --chain ml-dsa-65"
    status, output, errors = run_command(
        monkeypatch, capsys, "tls", *options.split(), "--samples", 2, "--out", tmp_path, "--json"
    )
    assert status == 0, errors
    assert namespaces() == before
    report = json.loads(output)
    assert [row["samples"] for row in report["rows"]] == [2] * 6
    assert {row["stack"] for row in rows(tmp_path)} == {"forge25519"}
    # Lower bounds from the link alone, which no load on the machine can break.
    for row in rows(tmp_path):
        chain, reply = int(row["chain_bytes"]), 1024 * int(row["kib"])
        assert float(row["handshake_ms"]) > 2 * 40 + 8 * chain / 2000
        assert float(row["ttlb_ms"]) > (3 if reply else 2) * 40 + 8 * (chain + reply) / 2000
        assert int(row["link_bytes"]) > chain + reply


def test_an_interrupted_run_keeps_its_samples_and_the_next_adds_the_rest(stock, tmp_path):
    command = [*COMMAND, "--stock", "--rtt", "10", "--bandwidth", "10", "--kib", "1", "--out", tmp_path]
    with subprocess.Popen([*command, "--samples", "5000", "--json"], stdout=subprocess.PIPE) as process:
        while process.poll() is None and not ((tmp_path / "samples.csv").exists() and rows(tmp_path)):
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
        report = json.loads(process.communicate()[0])
    kept = rows(tmp_path)
    assert (process.returncode, report["complete"]) == (130, False)
    assert sum(row["samples"] for row in report["rows"]) == len(kept) > 0

    count = max(int(row["number"]) for row in kept) + 3
    subprocess.run([*command, "--samples", str(count)], check=True)
    assert rows(tmp_path)[: len(kept)] == kept
    assert sorted(int(row["number"]) for row in rows(tmp_path)) == sorted(2 * [*range(count)])


def test_without_privileges_it_says_so_and_does_nothing(tmp_path):
    drop = "setpriv", "--bounding-set=-sys_admin", "--inh-caps=-sys_admin"
    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path)}
    done = subprocess.run([*drop, *COMMAND], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 2
    assert "cannot make a network namespace" in done.stderr
    assert not list(tmp_path.iterdir())


def test_a_link_with_jitter_and_loss_measures_as_asked():
    check = check_link(Link(20, 10, jitter_ms=2.5, loss_percent=5))
    assert check.jitter_ms > 1
    assert check.loss_percent > 4


def test_a_relay_that_runs_slow_is_refused(monkeypatch):
    monkeypatch.setattr("forge25519.bench.tls.probe._TRIES", 1)
    monkeypatch.setattr(network, "ETHERNET_HEADER", 400)
    with pytest.raises(InexactLinkError, match="its rate is"):
        check_link(Link(20, 4))


@pytest.mark.parametrize(
    ("name", "kb"),
    [
        *{
            "ed25519": 0.4,
            "rsa": 2.5,
            "rsa:8": 8,
            "ml-dsa-44": 8.1,
            "ml-dsa-65": 16.7,
            "ml-dsa-87": 22.6,
        }.items()
    ],
)
def test_every_chain_is_accepted_at_its_size(stock, name, kb):
    chain = stock.new_chain(name)
    assert chain.size == pytest.approx(1000 * kb, abs=100)
    with stock.endpoints(Suite("X25519MLKEM768", name), chain) as endpoints:
        handshake, last_byte = connect(stock, endpoints, endpoints)
    assert 0 < handshake < last_byte


def test_the_client_refuses_another_root_group_signature_or_chain(stock):
    chain, other = stock.new_chain(HYBRID.chain), stock.new_chain(HYBRID.chain)
    with ExitStack() as held:
        server, distrustful, classical = (
            held.enter_context(stock.endpoints(*each))
            for each in ((HYBRID, chain), (HYBRID, other), (BASELINE, chain))
        )
        for client, message in (
            (distrustful, "CERTIFICATE_VERIFY_FAILED"),
            (classical, "HANDSHAKE_FAILURE"),
            (replace(server, suite=BASELINE), "the group was X25519MLKEM768, not X25519"),
            (replace(server, suite=replace(HYBRID, chain="rsa")), "the signature was mldsa65"),
            (replace(server, chain_bytes=1), "the chain's size was"),
        ):
            with pytest.raises(FailedConnectionError, match=message):
                connect(stock, client, server)


def test_handshakes_are_counted_on_both_stacks():
    report = race_handshakes(our_kernels([NEG]), seconds=0)
    assert [(rate.group, rate.side) for rate in report.rates] == [
        (group, side) for group in ("X25519", "X25519MLKEM768") for side in ("server", "client")
    ]
    for rate in report.rates:
        assert rate.ratio_quartiles[1] == pytest.approx(rate.ours / rate.stock)


def test_the_patched_code_is_what_runs():
    def skip_negation(tree):
        for path in tree.rglob(f"{NEG}.S"):
            label = f"S2N_BN_SYMBOL({NEG}):"
            path.write_text(path.read_text().replace(label, f"{label}\n ret"))

    with pytest.raises(FailedConnectionError, match="INVALID_SIGNATURE"):
        race_handshakes(Patch(skip_negation, lambda tree: "no negation"), seconds=0)
