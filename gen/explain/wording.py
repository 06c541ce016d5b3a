"""An explanation's findings as sentences, for the terminal and the web page alike."""

from forge25519.gen.explain.records import Alternative, Explanation, Sweep, Threshold


def number(value: float) -> str:
    """Cycles with no more digits than they deserve."""
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{round(value, 2):g}"


def _call(cycles: float, throughput: float | None) -> str:
    if throughput is None:
        return f"{number(cycles)} cycles a call"
    return f"{number(cycles)} / {number(throughput)} cycles a call (latency / throughput)"


def summary(found: Explanation) -> list[str]:
    """What a call takes, and where the code comes from."""
    lines = [f"{_call(found.cycles, found.throughput)}, modelled on {found.model}.", found.origin]
    if measured := found.measured:
        lines.append(
            f"Measured when it was tuned: {_call(measured.cycles, measured.throughput)} on {measured.cpu}."
        )
    return lines


def runners_up(found: Explanation) -> list[Alternative]:
    """The best loser of each topic, from the choice that matters most to the one that matters least."""
    by_loss = sorted(found.alternatives, key=lambda each: -each.loss)
    best = {(each.block, each.topic): each for each in by_loss}
    return sorted(best.values(), key=lambda each: -abs(each.loss))


def karatsuba(found: Threshold) -> str:
    """The threshold, and the side of it that the core is on."""
    winner = "Karatsuba" if found.winner == "karatsuba" else found.winner
    own = f"This core takes {number(found.product_cycles)}"
    if found.threshold is None:
        tried = f"{number(found.sweep.points[0].value)} to {number(found.sweep.points[-1].value)}"
        return f"At any of {tried} cycles a 64x64-bit product, {winner} wins. {own}."
    return (
        f"Karatsuba wins once the multiplier takes more than about {found.threshold:.1f} cycles a 64x64-bit "
        f"product. {own}, so {winner} wins."
    )


def flips(sweep: Sweep) -> list[str]:
    """Where the winner changes."""
    if sweep.topic is None:
        return []
    changes = [
        f"Between {sweep.number} = {a.value:g} and {b.value:g}, "
        f"{sweep.topic} flips from {a.winner} to {b.winner}."
        for a, b in sweep.flips
    ]
    return changes or [f"At every value, {sweep.topic} stays {sweep.points[0].winner}."]
