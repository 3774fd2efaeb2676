"""Files: saved models, and the tables that the command line reads and writes."""
