"""Puts proved routines into a source tree of s2n-bignum or AWS-LC. The entry points are in `api`."""
