"""Measures a core with probes built from its instruction table, and writes a cost model."""
