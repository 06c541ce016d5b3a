"""The command line: one module a command, each a thin layer over a Python function."""
