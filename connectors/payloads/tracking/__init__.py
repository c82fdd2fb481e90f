"""What is kept from one message to the next: topics, devices, their clocks, and their series."""
