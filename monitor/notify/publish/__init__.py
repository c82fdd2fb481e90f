"""Publishing results on MQTT."""
