"""Hardware-in-the-loop checks: small moves, and what the recording shows of them."""
