"""What the plots of the pages and the reports are drawn from."""
