"""Us beside a peer, on the same work. Run with `make bench`."""
