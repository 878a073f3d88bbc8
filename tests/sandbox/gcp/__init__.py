"""A stand-in for Google Cloud's Compute API, and the real provider that builds in it."""
