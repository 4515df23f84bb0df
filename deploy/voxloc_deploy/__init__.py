"""Host side: getting voxloc onto a Raspberry Pi."""
