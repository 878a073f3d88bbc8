"""The Azure side: a stand-in for the Resource Manager API, and Kubernetes' own provider on it."""
