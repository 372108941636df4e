"""Metrics, statistics, figures and the report. Needs neither torch nor Ray."""
