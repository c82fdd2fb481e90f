"""The way from the engine's alerts to the store, the notifiers and MQTT."""
