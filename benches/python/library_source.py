"""Print about 4 MB of Python's standard library, as a sample of code."""

import sys
import sysconfig
from pathlib import Path

if __name__ == "__main__":
    for path in sorted(Path(sysconfig.get_path("stdlib")).glob("*.py")):
        sys.stdout.buffer.write(path.read_bytes())
