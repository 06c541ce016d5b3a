"""`forge25519 tls`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from forge25519.gen.cli.console import JsonOption, messages, progress_bar, results
from forge25519.verify.errors import InputError

REFUTED, UNDECIDED, INTERRUPTED = 1, 3, 130

Numbers = list[float] | None
Counts = list[int] | None
Names = list[str] | None


def tls(
    figure: Annotated[int | None, typer.Option(min=1, max=6, help="One of the study's figures.")] = None,
    samples: Annotated[int | None, typer.Option(min=1, help="Connections for each case [100].")] = None,
    out: Annotated[Path | None, typer.Option(help="Folder for the results [tls-results/figure-N].")] = None,
    group: Annotated[Names, typer.Option(help="X25519 or X25519MLKEM768 [X25519MLKEM768].")] = None,
    chain: Annotated[
        Names, typer.Option(help="rsa, ed25519 or ml-dsa-44, -65 or -87; rsa:16 pads to 16 KB [ml-dsa-65].")
    ] = None,
    kib: Annotated[Counts, typer.Option(help="Size of the reply [0, 50, 100, 150, 200].")] = None,
    bandwidth: Annotated[Numbers, typer.Option(help="Mbit/s [1000].")] = None,
    rtt: Annotated[Numbers, typer.Option(help="Round trip in ms [35].")] = None,
    jitter: Annotated[Numbers, typer.Option(help="The round trip's standard deviation in ms [0].")] = None,
    loss: Annotated[Numbers, typer.Option(help="Percent of packets lost in each direction [0].")] = None,
    initcwnd: Annotated[Counts, typer.Option(help="TCP's first congestion window [20].")] = None,
    congestion: Annotated[Names, typer.Option(help="TCP's congestion control [cubic].")] = None,
    stock: Annotated[bool, typer.Option("--stock", help="Use AWS-LC without our kernels.")] = False,
    kernel: Annotated[Names, typer.Option(help="Put only this routine into AWS-LC; may be repeated.")] = None,
    jobs: Annotated[int | None, typer.Option(min=1, max=100, help="Most connections at once [64].")] = None,
    handshakes: Annotated[
        bool, typer.Option("--handshakes", help="Instead, count handshakes per second: stock against ours.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Measure time to last byte in classical and post-quantum TLS 1.3.

    The options from --group to --congestion can be repeated, and every combination is run.
    """
    from forge25519.bench.tls.cases import FIGURES, Experiment
    from forge25519.bench.tls.experiment import run_experiment
    from forge25519.bench.tls.handshakes import race_handshakes
    from forge25519.bench.tls.plots import plots
    from forge25519.bench.tls.probe import InexactLinkError
    from forge25519.bench.tls.stack import FailedConnectionError
    from forge25519.bench.tls.tables import experiment_tables, handshake_tables
    from forge25519.gen.export.tls import our_kernels
    from forge25519.gen.files import install

    values = _given(group=group, chain=chain, kib=kib, initcwnd=initcwnd, congestion=congestion)
    values |= _given(bandwidth=bandwidth, rtt=rtt, jitter=jitter, loss=loss)
    effort = _given(samples=samples, jobs=jobs)
    if handshakes and (unused := [*_given(figure=figure, out=out, stock=stock), *effort, *values]):
        raise InputError(f"--{unused[0]} does not apply to --handshakes; leave out one of them")
    if stock and kernel:
        raise InputError("--kernel does not apply to --stock; leave out one of them")
    experiment = (FIGURES[figure] if figure else Experiment()).changed(**values)
    out = out or Path("tls-results", f"figure-{figure}" if figure else "custom")

    try:
        with progress_bar() as progress:
            ours = our_kernels(kernel, progress=progress)
            if handshakes:
                race = race_handshakes(ours, progress=progress)
            else:
                report = run_experiment(
                    experiment, out, patch=None if stock else ours, progress=progress, **effort
                )
    except (FailedConnectionError, InexactLinkError) as error:
        messages.print(f"error: {error}")
        raise typer.Exit(UNDECIDED if isinstance(error, InexactLinkError) else REFUTED) from error

    if as_json:
        results.print_json(data=asdict(race if handshakes else report))
    else:
        for part in handshake_tables(race) if handshakes else experiment_tables(report):
            results.print(part, soft_wrap=isinstance(part, str))
    if not handshakes:
        charts = plots(report)
        install(out, charts)
        messages.print(f"{out}: {', '.join(['samples.csv', *charts])}")
        if not report.complete:
            messages.print("interrupted; the same command takes the samples that are missing")
            raise typer.Exit(INTERRUPTED)


def _given(**options: object) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value}
