"""Mapping files, in the format of youngs: from an XML record to a document."""
