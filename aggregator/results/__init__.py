"""From counts to what people read: outcomes, privacy, tables and exports."""
