"""MQTT: the client, a run's topics, and the embedded broker."""
