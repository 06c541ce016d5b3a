"""Seeded damage to the files that the tool reads: what a slip in an editor does, and values at every edge."""

import copy
import json
import re

EDGES = [
    *(None, True, False, "", " ", "x", "0x", "-1", "0-", "9-1", "0 0", "é\n", "rsp", "1:rax", "*/"),
    *(-1, 0, 1, 2, 7, 63, 64, 65, 255, 256, 4096, 10**6, 2**64, 2**256, -(2**70), 0.5, [], {}, [[]], [0]),
]
TOKENS = [*"+-*&|^~()[],:.=#", "**", "->", "0", "1", "64", "256", "99999", "inv", "ite", "lookup", "rip"]


def garbled_text(text, random):
    """The text with one token dropped, doubled, or replaced by another of its own or a stray one."""
    tokens = re.findall(r"\w+|\s+|.", text) or [""]
    at = random.randrange(len(tokens))
    other = random.choice(random.choice([tokens, TOKENS]))
    tokens[at] = random.choice(["", tokens[at] * 2, other, other, tokens[at] + other, tokens[at].upper()])
    return "".join(tokens)


def _places(value):
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    for key in keys:
        yield value, key
        yield from _places(value[key])


def garbled(record, random):
    """A copy of nested lists and dictionaries with one member dropped, renamed, repeated or changed."""
    places = list(_places(record := copy.deepcopy(record)))
    holder, key = random.choice(places)
    old, way = holder[key], random.randrange(6)
    if way == 0:
        del holder[key]
    elif way == 1 and isinstance(holder, dict):
        holder[garbled_text(key, random)] = holder.pop(key)
    elif way == 1:
        holder.insert(random.randrange(len(holder)), old)
    elif way == 2:
        holder[key] = copy.deepcopy(random.choice([h[k] for h, k in places if type(h[k]) is type(old)]))
    elif way < 5 and isinstance(old, str):
        holder[key] = garbled_text(old, random)
    elif way < 5 and isinstance(old, int):
        holder[key] = old + random.choice([-2, -1, 1, 2, 100])
    else:
        holder[key] = random.choice(EDGES)
    return record


def as_toml(record):
    def text(value):
        if isinstance(value, dict):
            return "{" + as_toml(value).replace("\n", ", ") + "}"
        return f"[{', '.join(map(text, value))}]" if isinstance(value, list) else json.dumps(value)

    return "\n".join(f"{json.dumps(key)} = {text(value)}" for key, value in record.items())
