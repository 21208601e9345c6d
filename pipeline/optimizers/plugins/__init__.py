"""The user's own rules. Nothing here is imported until one is used, to keep start-up short."""
