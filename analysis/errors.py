"""The error for a folder or a table that cannot be analysed."""


class AnalysisError(ValueError):
    """Bad input. The command line prints the message alone and exits with status 2."""
