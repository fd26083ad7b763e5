"""Work ashore that joins the readers, the detector, the journal and the reports."""
