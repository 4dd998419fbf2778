"""Cheap models of the loss, fitted to trained genomes. They work on arrays and do no I/O."""
