"""One function for each thing that a user does.

Each leads the work through the other packages and returns a result. It tells what it does through
`logging`, and knows no terminal.
"""
