"""The commands. Each parses its arguments, calls one workflow, and prints."""
