"""The agent, free of I/O, with its optimisers, objectives, defences and attacks."""
