"""The names used in the sandbox's fake Google Cloud project."""

PROJECT = "sandbox"
REGION = "us-central1"
ZONE = "us-central1-a"
NETWORK = "default"
SUBNETWORK = "default"
NODE = "node"
