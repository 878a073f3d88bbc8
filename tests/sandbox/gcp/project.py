"""The names in the sandbox's one project."""

PROJECT = "sandbox"
REGION = "us-central1"
ZONE = "us-central1-a"
NETWORK = "default"
SUBNETWORK = "default"
NODE = "node"
