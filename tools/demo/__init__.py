"""`make demo` and `make sandbox`: the product, shown in the sandbox that the tests use."""
