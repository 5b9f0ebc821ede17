"""The command line: one thin module per command. Only this package prints, and heavy imports wait until a command runs."""
