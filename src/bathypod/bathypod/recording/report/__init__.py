"""Sums a bag up in one page, in one pass and in constant memory."""
