"""Host side: simulation, networks, training, room calibration and scoring."""
