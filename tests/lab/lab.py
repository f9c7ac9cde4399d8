"""What the lab's scripts share."""

import os
import sys
from pathlib import Path


def kubeconfig() -> Path:
    """The lab's kubeconfig. KUBECONFIG is never read, because it may name a cluster that matters."""
    home = os.environ.get("LAB_HOME") or os.environ.get("TMPDIR") or "/tmp"
    path = Path(home, f"lab-{os.environ.get('LAB_PORT', '16443')}", "kubeconfig")
    if "LAB_PORT" not in os.environ:
        path = Path(os.environ.get("ROLLTOP_TEST_KUBECONFIG", path))
    if not path.exists():
        sys.exit(f"{Path(sys.argv[0]).name}: no lab is up at {path.parent}; run tests/lab/cluster up")
    return path
