"""The sandbox's Azure: a stand-in for Resource Manager, and the real Azure cloud provider."""
