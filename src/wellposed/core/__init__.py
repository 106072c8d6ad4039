"""What every kind of model shares: its interface, scenes, matching, the retry loop and sampling."""
