"""The real services that examples, tests and benchmarks run against. See docs/lab.md."""
