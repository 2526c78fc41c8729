"""From a scenario's files to a plan."""
