"""Devices, slots and worker processes. The pool knows jobs, not genes."""
