"""Lowering: from a field graph and a plan's choices to instructions on virtual registers."""
