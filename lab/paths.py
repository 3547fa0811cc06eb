"""Where the lab keeps things. Nothing is written inside the checkout."""

import os
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent

# Installed programs, built images and fresh databases. Every lab on the machine shares it.
CACHE = Path(os.environ.get("LAB_CACHE", "/var/cache/pulumi-private-cloud-lab"))

# One lab: its data, logs and sockets. Keep the path short, since a socket's may not pass 107 bytes.
STATE = Path(os.environ.get("LAB_STATE", "/var/lib/pulumi-private-cloud-lab/default"))

LOGS = STATE / "log"
PIDS = STATE / "pid"
