"""How results leave the daemon: metrics, notifications and pages."""
