"""From `ReportContents` to one HTML file. Start at `render`; the script and the style are in `templates/`."""
