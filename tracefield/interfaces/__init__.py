"""Thin skins on the client: the command line, HTTP, MCP and agent frameworks."""
