"""The command line: one thin module per command. Only it prints, and heavy imports wait until a command runs."""
