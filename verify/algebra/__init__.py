"""Proves that words are congruent to a formula and within a bound, as exact equations over the integers.

`rewriting` and `search` are untrusted: they only suggest steps to the judge. The other modules state the
problem and let Z3 decide it.
"""
