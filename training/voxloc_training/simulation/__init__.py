"""Simulated rooms, arrays, talkers and noise."""
