"""How readings and alerts are laid out on the disk."""
