"""Writers of the files that the runtime loads."""
