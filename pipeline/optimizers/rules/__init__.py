"""The built-in rules, a file for each family. `moments` and `norms` hold shared steps."""
