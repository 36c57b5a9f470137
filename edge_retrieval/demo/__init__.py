"""Simulated pictures, for `demo` and `selftest`."""
