"""Run directories and their stored records."""
