"""Room calibration, and simulated rooms to try it in."""
