"""Draws what RViz shows, as plain geometry. The marker node turns it into messages."""
