"""A search page, a JSON API and MCP tools over the indices of esx."""
