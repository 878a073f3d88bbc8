"""Fetches pinned versions of the programs that tools and tests run into `.cache/`, without root.

Only `conda` needs more than the standard library, and it runs in a process of its own.
"""
