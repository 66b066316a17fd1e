"""One module a benchmark. Each has `run(bench)`, which yields tables."""
