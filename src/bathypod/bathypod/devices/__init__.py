"""The sensors and valves, each declared once, and the arrays that carry their signals."""
