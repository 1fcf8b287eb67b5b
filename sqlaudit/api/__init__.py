"""The public Database, Result and Model: thin wrappers round the audits."""
