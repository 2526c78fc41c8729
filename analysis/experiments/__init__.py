"""Studies of many runs. They share one runner and one store."""
