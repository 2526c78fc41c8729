"""What every layer uses: errors, kinds, ids, files, random streams, and the loops of rules."""
