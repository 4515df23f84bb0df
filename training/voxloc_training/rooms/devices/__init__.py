"""Calibrates a room of several boards, each on its own clock, from one walk."""
