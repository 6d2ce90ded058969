"""Readers of taxonomies. `read` recognises the format, and each reader fills a `Builder`."""
