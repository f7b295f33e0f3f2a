"""Sorting a file within a memory limit, through temporary files."""
