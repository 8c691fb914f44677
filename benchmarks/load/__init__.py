"""What the benchmarks of the agent path share: the episodes, the servers and their upstreams."""
