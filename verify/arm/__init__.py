"""Arm64 with NEON: decoding, the meaning of each instruction, and the AAPCS64 calling convention."""
