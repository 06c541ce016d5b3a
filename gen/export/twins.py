"""A routine's unscheduled twin: its instructions, as near to the formula's order as the registers allow."""

import json

from forge25519.gen.backend.orders import Order
from forge25519.gen.candidate import Candidate, Scheduled
from forge25519.gen.export.sources import MARK


def unscheduled(candidate: Candidate) -> Candidate:
    twin = candidate
    for block in candidate.blocks.values():
        twin = twin.with_block(block.polished(_written_order(block)))
    return twin


def _written_order(block: Scheduled) -> Order:
    """Instructions that hand a flag on move as one, so the order keeps every flag whatever it is."""
    ops, orders = block.allocated.ops, block.polishes
    runs: list[list[int]] = []
    live: set[object] = set()
    for item in reversed(range(len(ops))):
        if not live:
            runs.append([])
        runs[-1].insert(0, item)
        reads, writes = orders.flags[item]
        live = live - writes.keys() | reads.keys()
    runs.reverse()

    # A run is due when the first lowered instruction that needs it is, so that spills stay by their uses.
    run_of = {item: number for number, run in enumerate(runs) for item in run}
    earlier = [{run_of[other] for item in run for other in orders.before[item]} for run in runs]
    lowered = {instr: position for position, instr in enumerate(block.source.block.instrs)}
    due = [min(lowered.get(ops[item].instr, len(lowered)) for item in run) for run in runs]  # type: ignore[arg-type]
    for number in reversed(range(len(runs))):
        for other in earlier[number]:
            due[other] = min(due[other], due[number])
    order = tuple(item for number in sorted(range(len(runs)), key=due.__getitem__) for item in runs[number])
    assert orders.allows(order)
    return order


def permutation(candidate: Candidate, twin: Candidate) -> bytes:
    """For each block, where each of its scheduled instructions is in the twin's, counting from 1."""
    blocks = []
    for label, block in candidate.blocks.items():
        place = {item: position for position, item in enumerate(twin.blocks[label].polish, start=1)}
        entry = {"block": label, "title": block.source.block.title}
        blocks += [json.dumps(entry | {"inst_map": [place[item] for item in block.polish]})] * bool(place)
    return (f'{{"version": 1, "origin": "{MARK}", "blocks": [\n ' + ",\n ".join(blocks) + "]}\n").encode()
