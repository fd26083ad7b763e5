"""From the inputs to `ReportContents`: logs and journals first, then the seabed, then any changes."""
