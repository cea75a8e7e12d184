"""Reports as text, Markdown, CSV, JSON and YAML. Nothing here computes an answer."""
