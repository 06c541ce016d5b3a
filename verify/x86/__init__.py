"""x86-64: decoding, instruction semantics and the System V calling convention."""
