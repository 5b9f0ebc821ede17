"""The reproduction's figures. Each is handed rows of means with the `low` and `high` ends of their intervals."""
