"""Networks, losses and learners, and the runtime that a trained policy needs."""
