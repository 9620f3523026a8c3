"""All SQL about a job."""
