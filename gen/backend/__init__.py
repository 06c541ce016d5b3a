"""Scheduling, register allocation and simulation. Nothing here names an instruction set."""
