"""The second layer of a proof: a routine's specification file meets its mathematical contract.

No machine code is involved. For a routine with a theorem, the specification is only a hint.
"""
