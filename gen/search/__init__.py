"""Seeded searches over choices and orders, judged by a model's simulator or by the hardware."""
