"""Reading the run.json of earlier releases. Settings and other files only gain optional entries."""

from typing import Any

FORMAT = 3

# The search settings that format 1 had as defaults, or did not have and so went without.
_DEFAULTS_OF_1 = {
    "population": 16,
    "crossover_probability": 0.7,
    "crossover_power": 0.4,
    "mutation_probability": 0.3,
    "mutation_power": 0.3,
    "screening": "off",
    "early_stopping": "off",
}


def upgraded(saved: dict[str, Any]) -> dict[str, Any]:
    """The content of run.json in the present format. An old run goes on as it began."""
    if saved["format"] == 1:
        settings = _DEFAULTS_OF_1 | saved["settings"]
        defaulted = [name for name, value in _DEFAULTS_OF_1.items() if settings[name] == value]
        return saved | {"settings": settings, "code": {}, "defaulted": defaulted, "starts": []}
    return saved
