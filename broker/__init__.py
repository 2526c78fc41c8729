"""Carrying messages: the simulated broker, and MQTT."""
