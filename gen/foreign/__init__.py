"""Puts anyone's assembled code through the simulator: what it executes, and what each instruction costs."""
