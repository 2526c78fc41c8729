"""Agents in real time: one agent's driver, and the runner that starts a process for each."""
