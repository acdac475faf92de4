"""Benchmarks. `python -m benchmarks` times fixed functions beside their peers."""
