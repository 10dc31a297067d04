"""The spec engine: documents that are pushed until their criteria hold."""
