"""From what a user gives to the manifest of a run, new or continued."""
