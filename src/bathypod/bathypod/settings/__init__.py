"""What users write in robot, chain and bellows files: one module a section, all in SI once loaded."""
