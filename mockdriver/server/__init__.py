"""Serves CSI: takes each call, applies its fault, and journals it."""
