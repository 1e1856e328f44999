"""Parameter spaces, the distributions over them, and what every package above shares."""
