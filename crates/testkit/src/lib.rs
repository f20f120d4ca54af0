//! Scratch machines and servers for tests and benchmarks.
