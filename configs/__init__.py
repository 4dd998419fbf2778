"""The bundled configs and their example scripts."""
