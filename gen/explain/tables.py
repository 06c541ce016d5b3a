"""An explanation as CSV files, one for each table in its JSON."""

import csv
import io
from collections.abc import Mapping, Sequence
from pathlib import Path

from forge25519.gen.explain.records import Alternative, Explanation, Sweep, Timing
from forge25519.gen.files import install
from forge25519.gen.history import Point

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")

Row = Mapping[str, object]
_BLOCK = "block runs instructions cycles front_end ports dependencies bound_by gap mca_cycles"
_SWEEP = ("number", "value", "topic", "option", "cycles", "wins")


def _sweep_rows(sweep: Sweep | None) -> list[Row]:
    return [
        dict(
            zip(
                _SWEEP,
                (sweep.number, point.value, sweep.topic, option, cycles, option == point.winner),
                strict=True,
            )
        )
        for point in (sweep.points if sweep else ())
        for option, cycles in point.cycles.items()
        if sweep
    ]


def tables(found: Explanation) -> dict[str, tuple[Sequence[str], Sequence[Row]]]:
    """The columns and rows of each table."""
    blocks, threshold = found.blocks, found.karatsuba
    summary = found.model_dump(include={"version", "function", "model", "cycles", "throughput"}) | {
        "measured_cycles": found.measured and found.measured.cycles,
        "measured_on": found.measured and found.measured.cpu,
        "product_cycles": threshold and threshold.product_cycles,
        "karatsuba_threshold": threshold and threshold.threshold,
    }
    timings = [
        {"block": block.label, **dict(timing), "holds": " ".join(hold.port for hold in timing.holds)}
        for block in blocks
        for timing in block.timeline
    ]
    pressure = [
        {"block": block.label, "port": port, "busy": busy}
        for block in blocks
        for port, busy in block.pressure.items()
    ]
    history = found.convergence
    points = [{**dict(point), "judged": history.judged} for point in history.points] if history else []
    return {
        "summary": (list(summary), [summary]),
        "blocks": (
            _BLOCK.split(),
            [{"block": b.label, **b.model_dump(exclude={"timeline"}), **dict(b.bounds)} for b in blocks],
        ),
        "pressure": (("block", "port", "busy"), pressure),
        "timeline": (("block", *Timing.model_fields), timings),
        "alternatives": ((*Alternative.model_fields, "loss"), [a.model_dump() for a in found.alternatives]),
        "karatsuba": (_SWEEP, _sweep_rows(threshold.sweep if threshold else None)),
        "convergence": ((*Point.model_fields, "judged"), points),
        "sweep": (_SWEEP, _sweep_rows(found.sweep)),
    }


def _cell(value: object) -> object:
    """Text that a spreadsheet would take for a formula gets an apostrophe."""
    return f"'{value}" if isinstance(value, str) and value.lstrip(" ").startswith(FORMULA_STARTS) else value


def write_csv(found: Explanation, folder: Path) -> None:
    """Write `<table>.csv` for every table. An empty one has its heading, so no older run's rows are left."""
    files = {}
    for name, (columns, rows) in tables(found).items():
        text = io.StringIO()
        csv.writer(text).writerows([columns, *([_cell(row[column]) for column in columns] for row in rows)])
        files[f"{name}.csv"] = text.getvalue().encode(errors="replace")
    install(folder, files, option="--csv")
