"""Runs on other seeds, made before a run, that set budgets and thresholds and train detectors."""
