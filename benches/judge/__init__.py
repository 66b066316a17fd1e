"""Seeded problems with known answers, and their scores."""
