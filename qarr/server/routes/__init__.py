"""The HTTP routes, with one module for each screen of the page."""
