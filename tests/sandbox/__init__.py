"""The test sandbox: a real Kubernetes control plane and a stand-in for a cloud.

Everything runs on loopback ports, without Docker or root.
"""
