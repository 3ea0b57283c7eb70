"""What `make bench` measures. Each part also runs alone: `python -m benchmarks.core`."""
