"""No-op drivers: the hypervisor, switch, storage and container runtime that the lab does without."""
