"""Proves routines whose modulus is not p, among them those that take a number of any length."""
