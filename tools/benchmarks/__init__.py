"""The rows of docs/benchmarks.md. tools/benchmark.py runs them."""
