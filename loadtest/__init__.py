"""Load: locust scenarios, replay of real results, scratch elections and the capacity plan."""
