"""What all likelihoods share: fits, scans, limits and toys."""
