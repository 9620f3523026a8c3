"""What the tests and benchmarks share: real servers, loopback doubles and the CLI runner."""
