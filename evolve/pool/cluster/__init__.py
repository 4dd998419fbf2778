"""Running jobs on a Ray cluster.

    RayPool --- a Station on some node --- ProcessPool of one slot --- worker

A station is an actor that holds a slot's resources. Its worker is the same as on one machine, and
so are time-outs, memory limits and the causes of failure. Only `connection` may be imported before
Ray is known to be installed.
"""
