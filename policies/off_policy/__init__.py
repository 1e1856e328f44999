"""Policies that learn from replayed decisions: by a posterior, by reweighted replay, by a model or by lookup."""
