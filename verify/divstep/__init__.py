"""Proves an inversion by divsteps (Bernstein and Yang, 2019). docs/inversion.md gives the whole argument.

`hull` is untrusted: it only suggests the polygon that `bound` has Z3 check.
"""
