"""The methods. Each is a small class that overrides hooks of `base.Method`."""
