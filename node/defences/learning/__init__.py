"""Training the neural detectors: in one place, or by gossip among the agents. Nothing here does I/O."""
