"""The functions that `import monitor` offers: the commands, for frames and notebooks."""
