"""Writes lowering's facts as the verifier's hints, in terms of the emitted instructions and registers."""

import json
from collections.abc import Sequence

from forge25519.gen.candidate import Candidate
from forge25519.gen.ir import WORD_BITS, Block, Value
from forge25519.gen.listing import Location, Memory
from forge25519.gen.lower.facts import Fact, Induction, Lane, Word


def hints(candidate: Candidate, before: int = 0) -> str:
    """The hints file, one value a line. `before` instructions come ahead of the usual entry code."""
    listing, facts = candidate.listing, candidate.lowered.facts
    prologue = candidate.model.instruction_set.frame(listing, wipe=False).prologue
    number = before + sum(not line.startswith(".") for line in prologue)
    written: dict[Value, Location] = {}
    starts = {}
    for section in listing.sections:
        starts[section.block] = number, section.entry
        for op in section.ops:
            if op.instr:
                written.update(
                    (v, f"{number}:{place}") for v, place in zip(op.instr.outs, op.outs, strict=True)
                )
            number += 1

    # Dead code has taken the words of some facts with it; nothing that is left depends on those.
    values = [_fact(fact, "formula", written) for fact in facts.values if _is_located(fact, written)]
    for entry in values:
        entry.update(facts.look_ups.get(str(entry["name"]), {}))
        if trace := facts.divsteps.get(str(entry["formula"])):
            entry["divsteps"] = json.loads(json.dumps(trace, default=written.__getitem__))
    bits = [{"name": name, "word": written[word]} for name, word in facts.bits.items() if word in written]
    for bit in bits:
        if formula := facts.predicates.get(str(bit["name"])):
            bit["formula"] = formula
    cuts = [
        {
            "at": starts[cut.block][0],
            "round": cut.round,
            **({"stride": cut.stride} if cut.stride > 1 else {}),
            "state": [_fact(fact, "means", starts[cut.block][1]) for fact in cut.state],
            "bits": [{"name": name, "word": _word(w, starts[cut.block][1])} for name, w in cut.bits.items()],
        }
        for cut in facts.cuts
    ]
    lists: dict[str, Sequence[object]] = {"values": values, "bits": bits, "cuts": cuts}
    texts = (
        f'"{key}": [' + ",".join(f"\n {json.dumps(x)}" for x in items) + "]" for key, items in lists.items()
    )
    induction = [f'"induction": {json.dumps(_induction(facts.induction, starts))}'] if facts.induction else []
    return '{"version": 1,\n' + ",\n".join([*texts, *induction]) + "}\n"


def _induction(loop: Induction, starts: dict[Block, tuple[int, dict[Value, Location]]]) -> dict[str, object]:
    at, places = starts[loop.block]
    state = {key: value for key, value in _fact(loop.state, "formula", places).items() if key != "formula"}
    counts = {"least": loop.least, "left": loop.left, "stride": loop.stride}
    return {"at": at, **counts, **state, "offset": hex(loop.offset)}


def _is_located(fact: Fact, places: dict[Value, Location]) -> bool:
    values = (
        word.vector if isinstance(word, Lane) else word for word in fact.words if not isinstance(word, str)
    )
    return all(value in places or value.constant is not None for value in values)


def _fact(fact: Fact, formula_key: str, places: dict[Value, Location]) -> dict[str, object]:
    layout = "radix" if isinstance(fact.radix, int) else "shifts"
    entry = {"name": fact.name, formula_key: fact.formula, layout: fact.radix}
    bound = {"word_max": list(map(hex, fact.word_max))} if fact.word_max else {"max": hex(fact.max or 0)}
    return {**entry, "words": [_word(word, places) for word in fact.words], **bound}


def _word(word: Word | str, places: dict[Value, Location]) -> str | int:
    if isinstance(word, str):
        return word
    value, lane, bits = word if isinstance(word, Lane) else (word, None, WORD_BITS)
    size = "" if bits == WORD_BITS else ".s"
    if value.constant is not None:
        return value.constant
    place = places[value]
    if isinstance(place, Memory):
        return f"{place.base}+{place.offset + bits // 8 * (lane or 0)}{size}"
    return str(place) if lane is None else f"{place}{size}[{lane}]"
