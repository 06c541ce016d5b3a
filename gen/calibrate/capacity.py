"""The sizes of the window and the queues: those at which the simulator matches probes that fill them."""

from bisect import bisect_left
from collections.abc import Callable, Sequence

from forge25519.gen.backend.simulate import repeated_cycles
from forge25519.gen.calibrate.latency import chain, paths
from forge25519.gen.calibrate.probes import Kit, Probe, Timer
from forge25519.gen.ir import Form
from forge25519.gen.uarch import Model

SIZES = range(8, 1025)
QUEUE_PROBES = (16, 24), (24, 40), (32, 56), (32, 80)  # slow instructions, and those that wait for the last
WINDOW_PROBES = (48, 300), (64, 400)  # slow instructions, and independent ones that follow


def is_plain(form: Form) -> bool:
    """Whether it can make a chain or a stream: its result replaces no operand, and all are of one kind."""
    registers = [operand for operand in form.ins if operand.register]
    return (
        any(paths(form))
        and not form.tied
        and all(o.bank is form.outs[0].bank and not o.fixed for o in registers)
    )


def stalls(kit: Kit, slow: str, quick: str, *, waiting: bool) -> list[Probe]:
    """A slow chain, then quick instructions. Rounds are independent, and overlap as far as there is room."""
    link, filler = kit.keys[slow], kit.keys[quick]
    result, operand = next(paths(link))
    pair = chain(kit, link, result, operand)
    start, bank = pair[1].outs[result], link.outs[result].bank
    spare = kit.targets[bank][2:]
    taken = {next(paths(filler))[1]: start} if waiting else {}
    return [
        Probe(
            [
                kit.op(kit.isa.moves[bank], {0: start}),
                *pair * (links // 2),
                *(kit.op(filler, {0: spare[n % len(spare)]}, taken) for n in range(fillers)),
            ]
        )
        for links, fillers in (QUEUE_PROBES if waiting else WINDOW_PROBES)
    ]


def fitted_size(probes: Sequence[Probe], timer: Timer, model_with: Callable[[int], Model]) -> int:
    """The least size at which the model runs them as fast as they were timed, or as fast as it can."""

    def modelled(size: int) -> float:
        model = model_with(size)
        return sum(repeated_cycles(probe.ops, model, model.instruction_set) for probe in probes)

    goal = max(sum(timer(probes)), 1.02 * modelled(SIZES[-1]))
    return least_size(SIZES, lambda size: modelled(size) <= goal)


def least_size(sizes: range, is_enough: Callable[[int], bool]) -> int:
    """The first size that is enough, or else the last."""
    return sizes[bisect_left(sizes[:-1], True, key=is_enough)]
