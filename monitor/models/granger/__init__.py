"""Which series predict which: the methods that learn a network, and its forecasts."""
