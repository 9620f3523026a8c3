"""Readers of PDF, Office, mail, archives and pictures. pyproject.toml says which reads what."""
