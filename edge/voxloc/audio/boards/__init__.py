"""Joins the audio of several boards, each on its own clock, into one stream of steps."""
