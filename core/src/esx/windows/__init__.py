"""The calls to Windows that Python lacks. Import these modules on Windows only."""
