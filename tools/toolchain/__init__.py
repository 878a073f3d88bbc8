"""Fetches what the project's tools and tests run, pinned, into `.cache/` and with no root.

Only `conda` needs more than the standard library, and it runs in a process of its own.
"""
