"""A real control plane and stand-ins for outside services, on loopback, for the demo, tests and benchmarks."""
