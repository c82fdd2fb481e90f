"""The daemon's engine over history, and the files that it leaves."""
