name: cautious_adamw
