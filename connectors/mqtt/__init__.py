"""The MQTT transport: a subscriber that acknowledges only what the store has committed."""
