"""The report.

Takes the statistics. Gives sentences, tables and figures, which `build.report_files` joins in one
HTML page with CSV, LaTeX and PDF files beside it.
"""
