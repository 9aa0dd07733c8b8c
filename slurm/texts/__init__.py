"""What sentences.py needs to read your own texts (Episode 17)."""
