"""Proves that words hold a formula modulo p within a bound, as exact equations over the integers.

Trusted: `polynomial`, `system`, `lowering`, `judge` and `claims`. They state the problem and let Z3 decide it.
Untrusted: `rewriting` and `search`, which only suggest steps to the judge.
"""
