"""The traces that plots are drawn from: stored, packed, joined and thinned."""
