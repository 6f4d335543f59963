"""The muscle-pressure controller and its buckling guard."""
