import sys
from pathlib import Path

# The stand-ins' layout is shared with the arm64 checks.
sys.path.append(str(Path(__file__).parents[2] / "deploy/checks"))
