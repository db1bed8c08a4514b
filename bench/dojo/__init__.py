"""AgentDojo with a fully obedient scripted agent. See docs/benchmark.md."""
