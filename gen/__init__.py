"""The generator: from formulas in the DSL to scheduled assembly."""
