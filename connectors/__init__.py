"""Transports (MQTT, followed files, Prometheus) and parsers (payloads, tables) that yield readings."""
