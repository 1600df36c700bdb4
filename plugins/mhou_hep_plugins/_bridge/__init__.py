"""What the exports to pyhf, Combine and HS3 share."""
