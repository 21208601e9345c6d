name: schedule_free_adamw
