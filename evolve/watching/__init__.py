"""What a run says and shows of itself, while it goes and at its end."""
