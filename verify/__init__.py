"""The verifier: proves assembled bytes, sharing nothing with the generator."""
