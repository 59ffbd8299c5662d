"""Shorter vectors."""
