"""OGC API Records and STAC: catalogues that speak JSON."""
