"""The sandbox's Google Cloud: a stand-in for the Compute API, and the real GCE cloud provider."""
