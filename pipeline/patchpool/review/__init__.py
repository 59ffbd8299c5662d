"""The page that people label on, and its server."""
