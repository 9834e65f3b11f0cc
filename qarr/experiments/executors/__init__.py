"""Executors that run trials in this process, in a process pool or on Ray."""
