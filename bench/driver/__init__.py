"""The benchmark: runs profstore and its peers on the same requests. `scripts/bench` starts it."""
