"""The HTTP server of `qarr serve`: the answering API, and the routes of the labelling page."""
