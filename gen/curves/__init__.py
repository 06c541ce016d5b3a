"""The built-in routines, written in the DSL."""
