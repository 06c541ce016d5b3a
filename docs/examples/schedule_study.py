"""How much do the way of summing a product and the scheduler's reach matter to a multiplication?

python docs/examples/schedule_study.py [MODEL] > study.csv
"""

import csv
import sys
from itertools import product

from forge25519.gen.candidate import Candidate
from forge25519.gen.source import load_routines
from forge25519.gen.uarch import find_models

[routine] = load_routines(["mul"])
[model] = find_models(sys.argv[1] if len(sys.argv) > 1 else "skylake")
plain = Candidate.build(routine, model, choices={}, saved={})
questions = "multiply", "start.lookahead"

table = csv.writer(sys.stdout)
table.writerow([*questions, "instructions", "modelled latency", "modelled throughput"])
for answers in product(*(plain.lowered.decisions[question].options for question in questions)):
    candidate = plain.choosing(dict(zip(questions, answers, strict=True)))
    table.writerow([*answers, len(list(candidate.listing.ops)), *(f"{n:.1f}" for n in candidate.cycles())])
