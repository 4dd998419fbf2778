"""Strategies are pure: (space, history, settings, rng) -> the next population."""
