"""`unswayed serve`: durable policies over HTTP. See docs/service.md."""
