"""Text -> Problems."""
