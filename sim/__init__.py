"""Arm descriptions, physics plants, tasks and every environment."""
