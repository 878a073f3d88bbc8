"""Packs the files of a release, and publishes and signs them."""
