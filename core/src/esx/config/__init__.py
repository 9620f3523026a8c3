"""Options and job files to a validated, frozen Job."""
