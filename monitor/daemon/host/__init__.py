"""The machine that the daemon runs on: its clock, its log and systemd."""
