"""Check commands: the toolchains that they need, and the tests that they report."""
