"""STANE: shared and time-specific embeddings of a dynamic network. See docs/stane.md."""
