"""Real hosts with systemd, containerd, sshd and kubelets, on one machine, and the tests that need them."""
