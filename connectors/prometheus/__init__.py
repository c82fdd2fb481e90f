"""A Prometheus server as a source of readings, live and from its history."""
