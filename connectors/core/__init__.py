"""What all sources share: readings, series, times, units, settings and secrets."""
