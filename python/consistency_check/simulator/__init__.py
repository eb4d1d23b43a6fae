"""What a Python process needs in order to use the simulated device."""
