"""What runs a head's methods."""
