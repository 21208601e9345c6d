name: adamax
