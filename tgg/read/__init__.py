"""Users' files, and the benchmarks'."""
