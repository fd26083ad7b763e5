"""What an operator looks at: the report, the demo, and descriptions of files."""
