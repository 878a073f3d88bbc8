"""Implements `make demo` and `make sandbox`, which run lbsteward in the tests' sandbox."""
