"""Every benchmark that needs no root and takes minutes at most, one after another, as Markdown.

Usage: python benchmarks/all.py [NAME ...]
"""

import subprocess
import sys
from pathlib import Path

NAMES = ["targets", "fits", "scaling", "features", "readers", "sweep", "pages", "live_rate", "networks"]

if __name__ == "__main__":
    failed = []
    for name in sys.argv[1:] or NAMES:
        print(f"\n## {name}", flush=True)
        if subprocess.run([sys.executable, Path(__file__).with_name(f"{name}.py")]).returncode:
            failed.append(name)
    sys.exit(f"failed: {', '.join(failed)}" if failed else 0)
