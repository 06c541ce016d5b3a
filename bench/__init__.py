"""Measurement on real hardware: clocks, the native runner and the peers."""
