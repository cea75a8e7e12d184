"""The text of every finding and fix: one frozen type for each sentence, grouped by topic."""
