"""Temporal stability (Petri and Expert, arXiv:1404.7170): communities at every time and scale."""
