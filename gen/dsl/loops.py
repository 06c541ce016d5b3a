"""Counted loops."""

import inspect
import re
from collections.abc import Callable, Mapping
from typing import Any

from forge25519.gen.dsl.graph import Kind, Loop, Node, Op, gather
from forge25519.gen.dsl.limits import MAX_EXECUTED
from forge25519.gen.dsl.values import Bit, Fe, Round, trace


def _node(value: Fe | Bit | int) -> Node:
    return value.node if isinstance(value, Bit) else Fe.of(value).node


def _wrap(node: Node) -> Fe | Bit:
    return Bit(node) if node.kind is Kind.BIT else Fe(node)


def _argument_names(step: Callable[..., object], states: int, label: str) -> list[str]:
    """What the step calls its round and each state value."""
    try:
        bound = inspect.signature(step).bind(*range(1 + states))
    except TypeError as error:
        raise TypeError(f"{label} must take the round, then {states} state values") from error
    return [name for name, n in bound.arguments.items() for _ in (n if isinstance(n, tuple) else [n])]


def repeat(
    rounds: range,
    step: Callable[..., tuple[Fe | Bit, ...]],
    *first: Fe | Bit | int,
    invariant: Mapping[str, str] | None = None,
) -> tuple[Any, ...]:
    """Run `state = step(t, *state)` for t in `rounds`, and return the last state.

    `invariant` tells the verifier what each field element of the state, and each one that the step
    captures, stands for in its specification. It is checked, never assumed.
    """
    if not isinstance(rounds, range) or not rounds or abs(rounds.step) != 1:
        raise ValueError(f"a loop needs a range with at least one round and a step of 1 or -1, not {rounds}")
    if rounds[MAX_EXECUTED:]:
        raise ValueError(f"{rounds} is over the limit of {MAX_EXECUTED:,} operations to execute")
    title = (inspect.getdoc(step) or "").partition("\n")[0]
    # It becomes a label, which gets a number at its end where two are alike.
    label = re.sub(r"[^A-Za-z0-9_]", "", getattr(step, "__name__", "")).strip("_0123456789") or "loop"
    loop = Loop(label, title, rounds, dict(invariant or {}))
    initial = [_node(value) for value in first]
    counter_name, *names = _argument_names(step, len(initial), loop.name)
    counter = Node(Op.ROUND, Kind.CONTROL, scope=loop, name=counter_name)
    loop.state = tuple(
        Node(Op.STATE, a.kind, scope=loop, name=n) for a, n in zip(initial, names, strict=True)
    )
    following = step(Round(counter, loop), *map(_wrap, loop.state))
    loop.next_state = tuple(map(_node, following)) if isinstance(following, tuple | list) else ()
    if [node.kind for node in loop.next_state] != [node.kind for node in initial]:
        raise TypeError(f"{loop.name} must return a tuple with the length and the types of its state")
    loop.body, captured = gather((*loop.state, *loop.next_state), loop)

    whole = trace(Op.LOOP, Kind.CONTROL, *initial, *captured)
    whole.loop = loop
    return tuple(_wrap(trace(Op.RESULT, node.kind, whole, value=i)) for i, node in enumerate(initial))
