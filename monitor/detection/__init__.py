"""From rows to scores: encode, flag, predict, measure, score and attribute."""
