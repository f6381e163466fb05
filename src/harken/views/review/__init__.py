"""The review app: a local server, and the page that it serves."""
